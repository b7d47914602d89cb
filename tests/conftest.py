import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("FEATURELANG_CORPORA")
    if not folder:
        pytest.skip("FEATURELANG_CORPORA is not set")
    return Path(folder)

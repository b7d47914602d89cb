import os
import time
from inspect import signature
from pathlib import Path

import pytest

pytest_plugins = ["tutorial_fixtures"]


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("FEATURELANG_CORPORA")
    if not folder:
        pytest.skip("FEATURELANG_CORPORA is not set")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def no_notice_of_compiling():
    """It would reach whichever test is first on a cold cache. tests/runtime checks it apart."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("featurelang.runtime.ahead.missed", lambda: None)
        yield


def pytest_addoption(parser):
    parser.addoption("--awkward-problems", type=int, default=14, help="how many the optimizers are tried on")
    parser.addoption("--fuzz-seed", type=int, default=0, help="the first seed of the fuzz tests")
    parser.addoption(
        "--fuzz-seconds", type=float, help="run only the fuzz tests, each for this much processor time"
    )


@pytest.fixture
def fuzz_seed(request):
    return request.config.getoption("fuzz_seed")


def pytest_collection_modifyitems(config, items):
    if config.getoption("fuzz_seconds"):
        items[:] = [item for item in items if "fuzz_seed" in item.fixturenames]


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    deadline = time.process_time() + (pyfuncitem.config.getoption("fuzz_seconds") or 0)
    result = yield
    while time.process_time() < deadline:
        pyfuncitem.funcargs["fuzz_seed"] += 1
        print("seed", pyfuncitem.funcargs["fuzz_seed"])
        pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in signature(pyfuncitem.obj).parameters})
    return result

import re
from pathlib import Path

import featurelang_functions
from featurelang.plugin import Registry


def test_every_function_registers_and_is_in_the_manual():
    registry = Registry()
    registry.add_plugin(featurelang_functions)
    assert not registry.problems
    manual = (Path(__file__).parents[2] / "docs" / "functions.md").read_text("utf-8")
    assert set(registry.signatures) == set(featurelang_functions.featurelang_functions())
    for name, signature in registry.signatures.items():
        assert signature.summary
        assert re.search(rf"`{name}[(`]", manual), name

import dataclasses

import pytest

from featurelang.console.bytecode import dataclass_code_kept


def test_dataclasses_made_from_kept_code_behave_as_ever(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    for name, default in (("size", 1), ("size", 2), ("other", 3)):
        with dataclass_code_kept():
            Made = dataclasses.make_dataclass("Made", [(name, int, default)], frozen=True)
        assert repr(Made()) == f"Made({name}={default})" and Made(default) == Made() != Made(0)
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(Made(), name, 0)
        assert len(list(tmp_path.iterdir())) == 1 and not hasattr(dataclasses, "exec")

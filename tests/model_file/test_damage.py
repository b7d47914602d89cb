"""No file may crash the process."""

import contextlib
import copy
import random
import struct

import numpy as np
import pytest

import featurelang
from featurelang.model.file.container import VERSION, read_state, write_state
from featurelang.runtime import ModelFileError
from small_models import CASES

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2**31,
    2**70,
    0.5,
    float("nan"),
    "",
    "x",
    "bias",
    [],
    [[]],
    [0],
    ["x"],
    {},
]


@pytest.fixture
def saved(tmp_path):
    CASES["crf"].train().save(tmp_path / "model.flm")
    return tmp_path / "model.flm"


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for length in [*range(1, 40), *range(40, len(whole), 37), len(whole) - 1]:
        saved.write_bytes(whole[:length])
        with pytest.raises(ModelFileError, match=r"model\.flm: the model file is cut short"):
            featurelang.load(saved)


def test_any_altered_or_added_byte_is_refused(saved):
    whole = saved.read_bytes()
    for position in [*range(40), *range(40, len(whole), 11), len(whole)]:
        altered = bytearray(whole + bytes(position == len(whole)))
        altered[position] ^= 1 << position % 8
        saved.write_bytes(altered)
        with pytest.raises(ModelFileError, match=r"model\.flm"):
            featurelang.load(saved)


def test_a_newer_version_says_to_upgrade(saved):
    whole = saved.read_bytes()
    saved.write_bytes(whole[:8] + struct.pack("<I", VERSION + 1) + whole[12:])
    with pytest.raises(ModelFileError, match=rf"format version {VERSION + 1}.*\n.*Upgrade"):
        featurelang.load(saved)


@pytest.mark.parametrize("content", [b"", b"label: tag\nword\n", b"\x80\x04cos\nsystem\n."])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ModelFileError, match="neither a featurelang model"):
        featurelang.load(tmp_path / "other")


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("crf", ["scheme"], {}),
        ("crf", ["summary", "features"], "x"),
        ("knn", ["predictor", "labels"], "xyz"),
        ("log_linear_text", ["predictor", "features", "labels", -1], "x"),
    ],
)
def test_a_part_of_the_wrong_kind_is_refused_on_opening(name, path, value, tmp_path):
    state = node = copy.deepcopy(CASES[name].train().state())
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    with (tmp_path / "model.flm").open("wb") as file:
        write_state(state, file)
    with pytest.raises(ModelFileError, match="damaged"):
        featurelang.load(tmp_path / "model.flm")


def places(node):
    """Every (container, key) in a state, with only the ends of a long list."""
    keys = node if isinstance(node, dict) else {0, len(node) - 1} if isinstance(node, list) and node else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def damaged_array(array, rng):
    choice = rng.randrange(7)
    if choice == 0 or not array.size:
        return array.astype(rng.choice([np.int8, np.uint64, np.int64, np.float32, np.float64, bool]))
    if choice == 1:
        return rng.choice([array[:-1], array[:0], array[::-1], array[None], np.concatenate([array, array])])
    array = array.copy()
    if array.dtype.kind == "f":
        odd = [np.nan, np.inf, -np.inf, 1e29, -1e29, -1, 0]
    elif array.dtype.kind == "b":
        odd = [False, True]
    else:
        limits = np.iinfo(array.dtype)
        odd = [limits.min, limits.max, 0, 1, min(int(array.max()) + 1, limits.max), max(-2, limits.min)]
    array.flat[slice(None) if choice == 2 else rng.randrange(array.size)] = rng.choice(odd)
    return array


def damage(state, rng):
    found = list(places(state))
    arrays = [(node, key) for node, key in found if isinstance(node[key], np.ndarray)]
    node, key = rng.choice(arrays if rng.random() < 0.6 else found)
    if isinstance(node[key], np.ndarray) and rng.random() < 0.9:
        node[key] = damaged_array(node[key], rng)
    elif rng.random() < 0.3:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice(ODD_VALUES))


def uses(case, model, folder):
    yield lambda: case.answers(model)
    yield model.weights
    yield lambda: model.export(folder / "exported")
    if isinstance(model, featurelang.TextModel):
        yield lambda: model.sample(seed=0, most_tokens=5)
    if case.data is not None:
        yield lambda: model.predict(case.data)
        if isinstance(model, featurelang.LabelModel):
            yield lambda: model.best_paths(case.data, 2)
        yield lambda: model.evaluate(case.data)
        yield lambda: model.explain(case.data, limit=2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_damage_under_valid_checksums_gives_only_our_errors(name, tmp_path, fuzz_seed):
    case, path, rng = CASES[name], tmp_path / "model.flm", random.Random(f"{fuzz_seed} {name}")
    case.train().save(path)
    whole, refused = read_state(path), 0
    for _ in range(60):
        state = copy.deepcopy(whole)
        damage(state, rng)
        with path.open("wb") as file:
            write_state(state, file)
        try:
            model = featurelang.load(path)
        except featurelang.FeaturelangError:
            refused += 1
            continue
        for use in uses(case, model, tmp_path):
            with contextlib.suppress(featurelang.FeaturelangError):
                use()
    assert refused >= 10

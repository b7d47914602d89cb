import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import featurelang
from featurelang.plugin import default_registry
from small_models import CASES

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def test_the_cases_cover_every_estimator():
    built_in = {x.name for x in default_registry().entries("model") if x.provider == "featurelang"}
    assert built_in <= CASES.keys()


@each_case
def test_a_loaded_model_answers_as_the_trained_one_and_saves_to_the_same_bytes(case, tmp_path):
    model = case.train()
    model.save(tmp_path / "first.flm")
    loaded = featurelang.load(tmp_path / "first.flm")
    assert case.answers(loaded) == case.answers(model)
    assert loaded.spec == case.spec
    loaded.save(tmp_path / "second.flm")
    assert (tmp_path / "second.flm").read_bytes() == (tmp_path / "first.flm").read_bytes()


@each_case
def test_threads_share_a_model_and_train_at_once(case):
    expected = case.answers(case.train())
    shared = case.train()
    with ThreadPoolExecutor(4) as pool:
        predicted = [pool.submit(case.answers, shared) for _ in range(8)]
        trained = [pool.submit(lambda: case.answers(case.train())) for _ in range(3)]
    assert all(future.result() == expected for future in predicted + trained)


def train_on_many_threads(_=None):
    case = CASES["crf"]
    return case.answers(featurelang.train(case.spec, "\n".join([case.data] * 2000), threads=3))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_fork():
    expected = train_on_many_threads()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(train_on_many_threads).get(timeout=120) == expected

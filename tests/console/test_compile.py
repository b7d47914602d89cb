import subprocess
import sys
from pathlib import Path

import featurelang

EXAMPLES = Path(__file__).parents[2] / "examples"
# No kernel may be compiled or even loaded, so what other tests left in the cache cannot hide a gap.
SERVER = """
import pathlib, sys
import featurelang
from featurelang.runtime import ahead

model, data = featurelang.load("model.flm"), pathlib.Path(sys.argv[1])
featurelang.compile_kernels(model)
ahead.turn_of = lambda *version: sys.exit(f"not compiled: {version}")
sentence = [("The", "DT"), ("river", "NN"), ("rose", "VBD")]
for given in (sentence, [sentence] * 3000, data):
    model.predict(given), model.predict_proba(given), model.spans(given), model.best_paths(given)
model.predict(sentence, fixed=["O", None, None]), model.explain(sentence), model.evaluate(data)
"""


def test_after_compiling_no_call_compiles(tmp_path):
    folder = EXAMPLES / "chunking"
    featurelang.train(folder / "chunks.fl", folder / "train.txt").save(tmp_path / "model.flm")
    command = [sys.executable, "-c", SERVER, folder / "test.txt"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_command_counts_the_kernels(run):
    assert run.json("compile", "tagger.flm")["kernels"] > 10


def test_the_command_fails_if_it_cannot_keep_them(run, monkeypatch):
    monkeypatch.setattr("featurelang.runtime.ahead._work.keeps", False)
    assert "NUMBA_CACHE_DIR" in run.error("compile", "tagger.flm")

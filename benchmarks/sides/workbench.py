"""What the REPL does with a new template, beside training the changed spec from its file."""

from typing import Any

import featurelang
from benchmarks.harness import Place
from benchmarks.sides import Race

_SPEC = "data: columns(word, pos, chunk)\nlabel: chunk\nmodel: crf\nword[-1..1]\npos[-1..1]\nchunk[-1]\n"


def change(place: Place, action: str, sentences: int) -> Race:
    blocks = (place.corpora / "conll2000/train.txt").read_text().split("\n\n")
    train = place.written("workbench-train.txt", "\n\n".join(blocks[:sentences]))
    dev = place.written("workbench-dev.txt", "\n\n".join(blocks[-sentences // 5 :]))
    bench = featurelang.Workbench(_SPEC)
    bench.load(train)
    bench.dev(dev)
    bench.evaluate()
    asked: list[str] = []

    def ours() -> Any:
        # A template is extracted only once, so each call gets a new one of the same cost.
        asked.append(f'concat(suffix(word, 3), "{len(asked)}") & pos')
        if action == "try":
            return bench.attempt(asked[-1])
        edit = bench.state(asked[-1])
        bench.undo()
        return edit

    def theirs() -> Any:
        model = featurelang.train(_SPEC + asked[-1], train)
        return model.evaluate(dev) if action == "try" else model

    def agree(found: Any, trained: Any) -> Any:
        if action == "try":
            return abs(found.variants[0].score - trained.f1) < 0.01
        return (
            found.profiles[0].features == featurelang.check(_SPEC + asked[-1], train).templates[-1].features
        )

    return Race(ours, theirs, agree)

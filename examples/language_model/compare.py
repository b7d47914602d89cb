"""Prints the perplexity of the word model under every smoother."""

from pathlib import Path

import featurelang

HERE = Path(__file__).parent
SMOOTHERS = [
    "mle",
    "laplace",
    "lidstone(0.05)",
    "absolute(0.75)",
    "linear(0.3)",
    "good_turing",
    "interpolate(0.3, 0.5, 0.2)",
    "interpolate",
    "interpolate(discount=absolute(0.75))",
    "backoff(good_turing)",
    "backoff(absolute(0.75), k=1)",
    "witten_bell",
    "kneser_ney",
]

for smoother in SMOOTHERS:
    model = featurelang.train(HERE / "words.fl", HERE / "train.txt", settings=[f"smoother: {smoother}"])
    print(f"{model.evaluate(HERE / 'test.txt').perplexity:8.2f}  {smoother}")

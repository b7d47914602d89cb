"""Prints the accuracy and log loss of an HMM and of its conditional twin, as the training data grows."""

from pathlib import Path

import featurelang

HERE = Path(__file__).parent

sentences = (HERE.parent / "tutorial" / "tagged.txt").read_text("utf-8").strip().split("\n\n")
test = "\n\n".join(sentences[::4])
training = [sentence for number, sentence in enumerate(sentences) if number % 4]

print("sentences  model  accuracy  log loss")
for size in (len(training) // 3, len(training)):
    for name in ("hmm", "crf"):
        scores = featurelang.train(HERE / f"{name}.fl", "\n\n".join(training[:size])).evaluate(test)
        print(f"{size:9}  {name:5}  {scores.accuracy:8.3f}  {scores.log_loss:8.3f}")

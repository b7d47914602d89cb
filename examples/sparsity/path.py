"""Trains one spec under weaker and weaker L1 penalties: python path.py [SPEC TRAIN DEV]"""

import sys
from pathlib import Path

import featurelang

HERE = Path(__file__).parent
spec, train, dev = map(Path, sys.argv[1:] or [HERE / "tickets.fl", HERE / "train.csv", HERE / "dev.csv"])

print(f"{'penalty':10} {'non-zero':>9} {'accuracy':>9} {'log loss':>9}")
model = None
for strength in (8, 4, 2, 1, 0.5, 0.25, 0.1):
    penalty = f"l1({strength})"
    model = featurelang.train(spec, train, settings=f"penalty: {penalty}", start=model)
    scores = model.evaluate(dev)
    print(f"{penalty:10} {model.summary.details['nonzero']:9,} {scores.accuracy:9.1%} {scores.log_loss:9.4f}")

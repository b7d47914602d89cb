"""Races every optimizer on one problem: python race.py [SPEC DATA]"""

import sys
from pathlib import Path

import featurelang
from featurelang.plugin import default_registry

SAMPLE = Path(__file__).parent.parent / "sparsity"
spec, data = map(Path, sys.argv[1:] or [SAMPLE / "tickets.fl", SAMPLE / "train.csv"])

registry, traces = default_registry(), {}
for entry in registry.entries("optimizer"):
    if "labellings" in registry.build_text("optimizer", entry.name).requires:
        continue  # An online trainer counts mistakes, and has no loss to compare.
    try:
        # The first run loads the optimizer's compiled code, which would count against it.
        for _ in range(2):
            traces[entry.name] = featurelang.train(spec, data, settings=f"optimizer: {entry.name}").trace
    except featurelang.FeaturelangError as refusal:
        print(refusal.message)
if not traces:
    sys.exit(2)

best = min(loss for trace in traces.values() for _, loss in trace)
print(f"{'optimizer':10} {'iterations':>10} {'loss':>12} {'seconds':>9} {'to 1%':>9} {'to 0.1%':>9}")
for name, trace in traces.items():
    reached = (
        next((f"{t:.4f}" for t, loss in trace if loss <= best * share), "-") for share in (1.01, 1.001)
    )
    seconds, loss = trace[-1]
    print(f"{name:10} {len(trace):10,} {loss:12,.3f} {seconds:9.4f}", *(f"{time:>9}" for time in reached))

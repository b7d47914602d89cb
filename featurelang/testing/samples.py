"""Small random problems for the checks. They are the same on every run."""

import numpy as np

Record = dict[str, str]

CLASSIFYING = "label: label\nbias\ncolour\nsize\n"
TAGGING = "label: label\ncolour\nsize\nlabel[-1]\n"
_LABELS = ("east", "north", "west")
_COLOURS = ("red", "green", "blue", "grey")
_SIZES = ("small", "middling", "large")


def records(count: int = 240, seed: int = 0) -> list[Record]:
    """`colour` mostly gives the label away, and `size` is noise. A label tends to repeat the one before."""
    random = np.random.default_rng(seed)
    found, label = [], 0
    for _ in range(count):
        label = label if random.random() < 0.4 else int(random.integers(len(_LABELS)))
        colour = label if random.random() < 0.65 else int(random.integers(len(_COLOURS)))
        found.append(
            {"colour": _COLOURS[colour], "size": str(random.choice(_SIZES)), "label": _LABELS[label]}
        )
    return found


def sequences(count: int = 60, seed: int = 0) -> list[list[Record]]:
    ends = np.random.default_rng(seed).integers(1, 8, count).cumsum().tolist()
    rows = records(ends[-1], seed)
    return [rows[first:end] for first, end in zip([0, *ends], ends, strict=False)]


def sentences(count: int = 300, seed: int = 0, vocabulary: int = 200) -> list[str]:
    """A few words are common and many are rare, as in real text."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, vocabulary + 1) ** 1.2
    return [
        " ".join(f"w{word}" for word in random.choice(vocabulary, length, p=shares / shares.sum()))
        for length in random.integers(1, 10, count)
    ]

"""Small corpora in which conjunctions matter."""

import random
from dataclasses import replace

import numpy as np

from featurelang.model import Corpus, Recipe
from featurelang_selectors.newton import best_weight


def records(count=150, seed=0):
    chance = random.Random(seed)
    made = []
    for _ in range(count):
        a, b, c = chance.choice("pqr"), chance.choice("uv"), chance.choice("mn")
        x = round(chance.gauss(0, 3), 2)
        y = "B-k" if (a, b) == ("p", "u") else "I-k" if c == "m" and x > 0 else "O"
        y = chance.choice(["B-k", "I-k", "O"]) if chance.random() < 0.25 else y
        text = " ".join(chance.choices(["e", "f", y[0].lower()], k=3))
        made.append(
            {"a": a, "b": b, "d": c, "x": str(x), "text": text, "n": str(chance.randrange(4)), "y": y}
        )
    return made


def sequences(count=40, seed=0, longest=4):
    """After the word "flip" the tag changes, and after any other it tends to stay."""
    chance = random.Random(seed)
    made = []
    for _ in range(count):
        tag, tokens = "A", []
        for _ in range(chance.randint(1, longest)):
            word = chance.choice(["flip", "stay", "a", "b"])
            tag = word.upper() if len(word) == 1 else "AB"[tag == "A"] if word == "flip" else tag
            tokens.append({"w": word, "k": chance.choice("uv"), "y": "C" if chance.random() < 0.1 else tag})
        made.append(tokens)
    return made


def gain_of(events, values, price, floor=0.0):
    members = np.flatnonzero(values).astype(np.int32)
    room = np.empty((len(members), 4))
    return best_weight(events, members, np.array(values, float)[members], len(members), price, floor, room)


def with_selector(spec, data, select):
    """Fits with a function as the selector."""
    corpus = Corpus.read(Recipe.of(spec), data)
    selector = type("Selector", (), {"select": staticmethod(select)})
    return corpus.recipe.estimator.fit(
        replace(corpus.task, plan=replace(corpus.task.plan, selector=selector))
    )

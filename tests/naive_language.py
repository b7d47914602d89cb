"""A naive reading of the language: one example and one choice of labels at a time, over plain strings.

Each node carries its own text, so nothing here goes through the parser or the checker.
"""

import math
import operator
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

FOLDS = 5
VECTORS = {"a": (1.0, -2.0), "ab": (0.5, 0.0), "B": (3.0, 4.0)}
LISTED = {"a", "B", "ab B"}


@dataclass(frozen=True)
class Edge:
    """START(n) is -n and END(n) is n."""

    distance: int


class Element(NamedTuple):
    bags: dict
    """Which element of each bag it came from."""
    value: object
    amount: float = 1.0


@dataclass(frozen=True)
class Node:
    """What it does, to which nodes, with which constants. Equal nodes are the same expression."""

    op: str
    parts: tuple = ()
    option: object = None
    offset: int = 0
    kind: str = "text"
    text: str = field(default="", compare=False)

    def shifted(self, by):
        if self.op in ("field", "label", "position", "window", "phrases"):
            return Node(self.op, self.parts, self.option, self.offset + by, self.kind)
        return Node(self.op, tuple(part.shifted(by) for part in self.parts), self.option, 0, self.kind)

    @property
    def valued(self):
        return self.op in VALUED or (self.op == "&" and any(part.valued for part in self.parts))

    @property
    def label_offsets(self):
        own = {self.offset} if self.op == "label" else set()
        return own.union(*(part.label_offsets for part in self.parts))

    @property
    def input_offsets(self):
        if self.op in ("field", "position", "window", "phrases"):
            return {self.offset}
        return set().union(*(part.input_offsets for part in self.parts))

    def walk(self):
        yield self
        for part in (*self.parts, *([self.option] if isinstance(self.option, Node) else [])):
            yield from part.walk()


LABEL = Node("label")
COUNTING = ("count", "share", "tfidf")
VALUED = (*COUNTING, "real", "log", "standard", "vector")
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def spelled(number):
    return str(int(number)) if number == int(number) else repr(number)


ON_VALUES = {
    "lower": lambda _, x: x.lower(),
    "prefix": lambda n, x: x[:n] if len(x) >= n else None,
    "suffix": lambda n, x: x[-n:] if len(x) >= n else None,
    "concat": lambda _, *parts: "".join(parts),
    "extract": lambda pattern, x: (found := re.search(pattern, x)) and found[0],
    "length": lambda _, x: float(len(x)),
    "text": lambda _, x: "yes" if x else "no",
    "number": lambda _, x: float(x) if x.strip() else None,
    "spelling": lambda _, x: spelled(x),
    "capitalized": lambda _, x: x[:1].isupper(),
    "~": lambda pattern, x: re.search(pattern, x) is not None,
    "order": lambda sign, x, y: ORDERS[sign](x, y),
}


def is_value(value):
    return value is not None and not isinstance(value, Edge)


def joined(operands):
    """Each choice of one element from every operand, where they agree on the bags that they share."""
    chosen = [({}, [])]
    for elements in operands:
        chosen = [
            (bags | one.bags, [*earlier, one])
            for bags, earlier in chosen
            for one in elements
            if all(bags.get(bag, place) == place for bag, place in one.bags.items())
        ]
    return chosen


def all_of(truths):
    return False if False in truths else None if None in truths else True


def unpinned(node):
    """`count(W="a" & g)` has the amounts of `count(W & g)`."""
    if node.op == "pin":
        return node.parts[0]
    if node.op != "&":
        return node
    parts = tuple(map(unpinned, node.parts))
    return Node("&", parts, kind=kind_of_conjunction(parts))


def kind_of_conjunction(parts):
    kinds = [part.kind for part in parts if part.kind != "test"]
    return "tuple" if len(kinds) > 1 else kinds[0] if kinds else "test"


class Reading:
    """Sequences of records, as a spec that was trained on `training` sees them. None: on these."""

    def __init__(self, sequences, sequential, training=None):
        self.training = training or self
        self.places = [(sequence, at) for sequence in sequences for at in range(len(sequence))]
        units = [number for number, sequence in enumerate(filter(None, sequences)) for _ in sequence]
        self.folds = [(unit if sequential else row) % FOLDS for row, unit in enumerate(units)]
        self._known = {}

    def __len__(self):
        return len(self.places)

    def neighbour(self, row, offset):
        """A row, or the marker past an end."""
        sequence, at = self.places[row]
        if at + offset < 0:
            return Edge(at + offset)
        return Edge(at + offset - len(sequence) + 1) if at + offset >= len(sequence) else row + offset

    def cell(self, row, name):
        sequence, at = self.places[row]
        return sequence[at].get(name)

    def true_labels(self, row, depth=3):
        """The label, the one before it, and so on."""
        rows = [self.neighbour(row, -back) for back in range(depth + 1)]
        return tuple(x if isinstance(x, Edge) else self.cell(x, "y") for x in rows)

    def read(self, node, row, labels=()):
        key = node, row, tuple(labels[-offset] for offset in sorted(node.label_offsets))
        if key not in self._known:
            self._known[key] = self._read(node, row, labels)
        return self._known[key]

    def _read(self, node, row, labels):
        if node.op in ("field", "position", "window", "phrases"):
            there = self.neighbour(row, node.offset)
            found = there if isinstance(there, Edge) else self._source(node, there)
            if node.op == "window" or node.option == "tags":
                return self._bag(node, Element({}, None), found if isinstance(found, list) else [found])
            return [Element({}, found)]
        if node.op in ("label", "constant", "bias"):
            return [Element({}, labels[-node.offset] if node.op == "label" else node.option)]
        operands = [self.read(part, row, labels) for part in node.parts]
        if node.op in COUNTING:
            general = unpinned(node.parts[0])
            amounts = self._counted(node, general, self.read(general, row, labels))
            return [Element(bags, x.value, y.amount) for bags, (x, y) in joined([operands[0], amounts])]
        if node.op in ("words", "chars", "ngrams", "vector", "amount"):
            return getattr(self, f"_{node.op}")(node, operands[0])
        return [self._element(node, row, bags, chosen) for bags, chosen in joined(operands)]

    def _source(self, node, row):
        sequence, at = self.places[row]
        if node.op == "field":
            return self.cell(row, node.option)
        if node.op == "position":
            return float(len(sequence) - at if node.option else at + 1)
        rows = range(row - at, row - at + len(sequence))
        if node.op == "window":
            near = [other for other in rows if 0 < abs(other - row) <= node.option]
            return [one.value for other in near for one in self.read(node.parts[0], other)]
        tokens = [self.read(node.parts[0], other)[0].value for other in rows]
        entries, tags = [entry.split() for entry in self.members(node.option, row)], []
        while len(tags) < len(tokens):
            longest = max((len(x) for x in entries if tokens[len(tags) :][: len(x)] == x), default=0)
            tags += ["B", *"I" * (longest - 1)] if longest else ["O"]
        return tags[at] if is_value(tokens[at]) else tokens[at]

    def _element(self, node, row, bags, chosen):
        values, amount = [one.value for one in chosen], math.prod(one.amount for one in chosen)
        if node.op == "&":
            kinds = list(zip(node.parts, values, strict=True))
            passes = all_of([x and is_value(x) for part, x in kinds if part.kind == "test"])
            own = tuple(x for part, x in kinds if part.kind != "test")
            if not own:
                return Element(bags, passes, amount)
            return Element(bags, None if not passes or None in own else own if own[1:] else own[0], amount)
        if node.op in ("real", "log", "standard"):
            return Element(bags, *self._valued(node, chosen[0]))
        return Element(bags, self._value(node, row, values))

    def _value(self, node, row, values):
        if node.op == "missing":
            return values[0] is None
        if node.op == "|":
            return True if True in values else None if None in values else False
        if node.op == "concat" and not any(isinstance(value, Edge) for value in values):
            # Beside an input, each choice of labels is a constant.
            varies = [x.input_offsets if node.input_offsets else x.label_offsets for x in node.parts]
            read = [value for value, is_read in zip(values, varies, strict=True) if is_read]
            if len(read) > 1 and any(map(is_value, read)):
                values = [value for value in values if value is not None]
        if None in values:
            return None
        if node.op == "!":
            return not values[0]
        if node.op in ("=", "pin"):
            return values[0] == (node.option if node.op == "pin" else values[1])
        if edges := [value for value in values if isinstance(value, Edge)]:
            return False if node.kind == "test" else edges[0]
        if node.op == "in":
            return values[0] in self.members(node.option, row)
        if node.op == "frequency":
            return float(sum(bag.count(values[0]) for bag in self.training.seen(node.parts[0])))
        return ON_VALUES[node.op](node.option, *values)

    def _valued(self, node, operand):
        if not is_value(operand.value):
            return operand.value, 0.0
        number, value = (operand.amount, operand.value) if node.parts[0].valued else (operand.value, True)
        if node.op == "real":
            return True, number
        if node.op == "log":
            return (value, math.log(number + node.option)) if number + node.option > 0 else (None, 0.0)
        seen = [x for bag in self.training.seen(node.parts[0]) for x in bag] or [0.0]
        mean = sum(seen) / len(seen)
        deviation = math.sqrt(sum((x - mean) ** 2 for x in seen) / len(seen))
        return True, (number - mean) / (deviation if len(set(seen)) > 1 else 1)

    def _counted(self, node, general, elements):
        amounts = dict(Counter(one.value for one in elements if is_value(one.value)))
        if node.op == "share":
            amounts = {value: count / len(elements) for value, count in amounts.items()}
        if node.op == "tfidf":
            documents = self.training.seen(general)
            for value in amounts:
                holders = sum(value in document for document in documents)
                amounts[value] *= math.log((1 + len(documents)) / (1 + holders)) + 1 if holders else 0
            norm = math.hypot(*amounts.values()) or 1
            amounts = {value: amount / norm for value, amount in amounts.items()}
        return [one._replace(amount=amounts.get(one.value, 0.0)) for one in elements]

    def _amount(self, node, elements):
        source = node.parts[0]
        if source.op in COUNTING and source.kind == "test":
            if elements and all(one.value is None for one in elements):
                return [Element({}, None)]
            return [Element({}, next((float(one.amount) for one in elements if one.value), 0.0))]
        return [Element(x.bags, float(x.amount) if is_value(x.value) else x.value) for x in elements]

    @staticmethod
    def _bag(node, outer, values):
        return [Element(outer.bags | {node: place}, value) for place, value in enumerate(values)]

    def _split(self, node, elements, split):
        pieces = ((one, split(one.value) if is_value(one.value) else [one.value]) for one in elements)
        return [element for one, values in pieces for element in self._bag(node, one, values)]

    def _words(self, node, elements):
        return self._split(node, elements, lambda text: re.findall(r"\w+", text))

    def _chars(self, node, elements):
        return self._split(node, elements, list)

    def _ngrams(self, node, elements):
        def runs(items):
            return [items[at : at + node.option] for at in range(len(items) - node.option + 1)]

        if len(elements) == 1 and not elements[0].bags:
            return self._split(node, elements, runs)
        values = [one.value for one in elements]
        if len(values) != 1 or is_value(values[0]):
            values = [" ".join(run) if all(map(is_value, run)) else None for run in runs(values)]
        return self._bag(node, Element({}, None), values)

    def _vector(self, node, elements):
        known = [VECTORS[one.value] for one in elements if one.value in VECTORS]
        means = [sum(numbers) / len(known) for numbers in zip(*known, strict=True)]
        return [Element({node: at}, at + 1.0, mean) for at, mean in enumerate(means)]

    def seen(self, node):
        """The values in each training example, for a function that learns."""
        if len(node.input_offsets) == 1:
            node = node.shifted(-min(node.input_offsets))
        return [[x.value for x in self.read(node, row) if is_value(x.value)] for row in range(len(self))]

    def members(self, members, row):
        if members.op != "learnt":
            return members.option
        hides = self is self.training and any(node.op == "label" for node in members.walk())
        return self.training.learn(members, self.folds[row] if hides else None)

    def learn(self, members, without_fold):
        if (members, without_fold) not in self._known:
            self._known[members, without_fold] = {
                element.value
                for row, fold in enumerate(self.folds)
                for _, (element, test) in joined(
                    [self.read(part, row, self.true_labels(row)) for part in members.parts]
                )
                if test.value and is_value(element.value) and element.value and fold != without_fold
            }
        return self._known[members, without_fold]


class Template:
    """A template as guards, parts whose values tell its features apart, and amounts."""

    def __init__(self, node):
        self.guards, self.parts, self.amounts, self.pinned = set(), set(), [], set()
        self._add(node, outermost=True)
        if 0 not in node.label_offsets:
            self.parts.add(LABEL)
        self.factors = [*self.guards, *self.parts, *self.amounts]
        self.label_offsets = node.label_offsets | {0}
        self.reads_input = bool(node.input_offsets)

    def _add(self, node, outermost):
        """Returns the node without its literals."""
        if node.op == "&":
            parts = tuple(self._add(part, outermost) for part in node.parts)
            return Node("&", parts, kind=kind_of_conjunction(parts))
        if node.op == "pin":
            self.pinned.add((node.parts[0], node.option))
            node = node.parts[0]
        if node.op in COUNTING or (node.op in ("real", "log") and node.parts[0].valued):
            inner = self._add(node.parts[0], outermost=False)
            node = Node(node.op, (inner,), node.option, kind="test" if node.op == "real" else inner.kind)
        if node.valued and outermost:
            self.amounts.append(node)
        if node.op == "vector" or not node.valued:
            (self.guards if node.kind == "test" else self.parts).add(node)
        return node

    def features(self, reading, row, labels):
        """Each feature that fires, with its value."""
        found, first_amount = {}, len(self.guards) + len(self.parts)
        for _, chosen in joined([reading.read(factor, row, labels) for factor in self.factors]):
            values = dict(zip(self.factors[:first_amount], (x.value for x in chosen), strict=False))
            amounts = chosen[first_amount:]
            if (
                all(values[guard] for guard in self.guards)
                and None not in values.values()
                and all(values[part] == literal for part, literal in self.pinned)
                and all(is_value(one.value) and one.amount for one in amounts)
            ):
                feature = frozenset(values.items()), frozenset(Counter(self.amounts).items())
                found[feature] = max(found.get(feature, -math.inf), math.prod(x.amount for x in amounts))
        return found

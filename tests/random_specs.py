"""Random specs, each made as text and as its naive meaning at once, and random data for them."""

import json
import random
from dataclasses import replace

from naive_language import COUNTING, LISTED, VECTORS, Edge, Node, kind_of_conjunction

WORDS = ["a", "B", "ab", "Ab", "ba", "", 'é"{', "START(1)", "3"]
NUMBERS = ["0", "1", "2", "2.0", "-1.5", "0.25", "7"]
LABELS = ["B-x", "I-x", "O", "a", "O o"]


def write_files(folder):
    (folder / "listed.txt").write_text("\n".join(LISTED))
    (folder / "vectors.txt").write_text("".join(f"{word} {x} {y}\n" for word, (x, y) in VECTORS.items()))


def random_sequences(rng, labels, count, words):
    def record():
        cells = {
            "w": rng.choice(words),
            "p": rng.choice(words[:2]),
            "x": rng.choice(NUMBERS),
            "t": " ".join(rng.choices(words[:6], k=rng.randrange(4))),
            "tags": rng.choices(words[:4], k=rng.randrange(3)),
        }
        return {name: None if rng.random() < 0.1 else x for name, x in cells.items()}

    sequences = [
        [record() | {"y": rng.choice(labels)} for _ in range(rng.randint(1, 3))] for _ in range(count)
    ]
    sequences[0][0]["tags"] = words[:2]  # A field is a bag where the data has a list in it.
    return sequences


def quoted(value):
    if isinstance(value, Edge):
        return f"START({-value.distance})" if value.distance < 0 else f"END({value.distance})"
    return json.dumps(value, ensure_ascii=False)


def call(name, *parts, option=None, kind="text", written=None):
    texts = [part.text for part in parts] + ([] if option is None else [written or quoted(option)])
    return Node(name, parts, option, kind=kind, text=f"{name}({', '.join(texts)})")


def connected(sign, parts):
    flat = tuple(x for part in parts for x in (part.parts if part.op == sign else [part]))
    text = f" {sign} ".join(part.text for part in parts)
    return Node(sign, flat, kind=kind_of_conjunction(flat), text=f"({text})")


class Writer:
    """Each method gives a random expression of one type, nested no deeper than asked."""

    def __init__(self, rng: random.Random, labels, depth):
        self.rng, self.labels, self.history = rng, labels, depth
        self.sequential = depth > 0 or rng.random() < 0.7
        self.definitions = []
        self.may_read_label = True
        self.earlier = []

    def statements(self):
        """Lines of text, each with its templates."""
        found = []
        for _ in range(self.rng.randint(1, 4)):
            node = self.template()
            found.append(self.ranged(node))
            while self.rng.random() < 0.35:
                twin = self.with_literals(node)
                found.append((twin.text, [twin]))
        return found

    def template(self):
        factors = [self.factor() for _ in range(self.rng.choice([1, 1, 1, 2, 2, 3]))]
        if self.rng.random() < 0.03:
            factors = [self.moved(self.field("p"), by) for by in range(-6, 7) if self.sequential] or factors
        if self.history and self.rng.random() < 0.5:
            backs = self.rng.sample(range(1, self.history + 1), self.rng.randint(1, self.history))
            factors = factors[self.rng.random() < 0.3 :] + [self.moved(self.label(), -x) for x in backs]
        return connected("&", factors) if len(factors) > 1 else factors[0]

    def ranged(self, node):
        if self.sequential and not node.label_offsets and self.rng.random() < 0.15:
            return f"{node.text}[-1..1]", [node.shifted(by) for by in (-1, 0, 1)]
        if node.kind == "text" and not node.valued and self.rng.random() < 0.15:
            return f"suffix({node.text}, 1..2)", [call("suffix", node, option=n) for n in (1, 2)]
        return node.text, [node]

    def with_literals(self, node):
        """The same template in another order, with some of its values fixed."""
        parts = list(self.written_parts(node))
        if 0 not in node.label_offsets and self.rng.random() < 0.4:
            parts.append(self.label())
        self.rng.shuffle(parts)
        return connected(
            "&", [self.pin(x) if self.can_pin(x) and self.rng.random() < 0.6 else x for x in parts]
        )

    @staticmethod
    def written_parts(node):
        return node.parts if node.op == "&" and all(part.text for part in node.parts) else [node]

    @staticmethod
    def can_pin(node):
        plain = node.kind in ("text", "number") and not node.valued
        return node.op == "vector" or (plain and node.op not in ("&", "amount", "number", "spelling"))

    def one_of(self, *makers):
        return self.rng.choice(makers)()

    def factor(self):
        depth = self.rng.randint(0, 3)
        return self.one_of(
            *[lambda: self.text(depth)] * 3, *[lambda: self.test(depth)] * 2, self.count, self.amount
        )

    def field(self, name):
        return Node("field", option=name, text=self.rng.choice([name, f"{name}(c)", f"`{name}`"]))

    def label(self):
        return Node("label", text="y")

    def moved(self, node, by):
        return replace(node.shifted(by), text=f"{node.text}[{by}]")

    def varied(self, node):
        """Perhaps shifted, and perhaps through a definition."""
        if self.sequential and self.rng.random() < 0.2:
            by, offsets = self.rng.choice([-2, -1, -1, 1]), node.label_offsets
            if all(-self.history <= offset + by <= 0 for offset in offsets):
                node = self.moved(node, by)
        if self.rng.random() < 0.06:
            name = f"def{len(self.definitions)}"
            takes_it = node.op != "learnt" and self.rng.random() < 0.5
            self.definitions.append(f"{name}(v) := v" if takes_it else f"{name} := {node.text}")
            node = replace(node, text=f"{name}({node.text})" if takes_it else name)
        return node

    def without_label(self, make):
        allowed, self.may_read_label = self.may_read_label, False
        node = make()
        self.may_read_label = allowed
        return node

    def text(self, depth):
        rng = self.rng
        usable = [x for x in self.earlier if self.may_read_label or not x.label_offsets]
        if usable and rng.random() < 0.25:
            return rng.choice(usable)  # The same bag twice is the same element.
        if depth <= 0:
            node = self.label() if self.may_read_label and rng.random() < 0.2 else self.source()
        else:
            node = self.one_of(
                lambda: call("lower", self.text(depth - 1)),
                lambda: call(
                    rng.choice(["prefix", "suffix"]), self.text(depth - 1), option=rng.randint(1, 2)
                ),
                lambda: call("concat", self.text(depth - 1), self.text(depth - 2)),
                lambda: call("concat", self.spelling(), self.constant("-")),
                lambda: call("extract", self.text(depth - 1), option="[a-z]+"),
                lambda: call("text", self.test(depth - 1)),
                lambda: call(rng.choice(["chars", "words"]), self.text(depth - 1)),
                lambda: call("ngrams", self.varied(self.source()), option=rng.randint(1, 2)),
                lambda: connected("&", [self.text(depth - 1), self.test(depth - 1)]),
                self.across_sequence if self.sequential else self.source,
            )
        self.earlier.append(self.varied(node))
        return self.earlier[-1]

    def source(self):
        name = self.rng.choice(["w", "w", "p", "t", "t", "tags"])
        return call("words", self.field(name)) if name == "t" else self.field(name)

    def across_sequence(self):
        if self.rng.random() < 0.5:
            return call("window", self.varied(self.source()), option=self.rng.randint(1, 2))
        members = self.set_of_texts(1)
        return call("phrases", self.varied(self.field("w")), option=members, written=members.text)

    def constant(self, value):
        return Node("constant", option=value, text=quoted(value))

    def spelling(self):
        number = self.count()
        return Node("spelling", (number,), text=number.text)

    def values(self, depth):
        """Anything that can be counted."""
        return self.one_of(
            lambda: self.text(depth),
            lambda: self.text(depth),
            lambda: self.test(depth),
            lambda: connected("&", [self.text(depth - 1), self.text(depth - 1)]),
        )

    def count(self):
        """A whole number with no amount."""
        if self.sequential and self.rng.random() < 0.25:
            from_end = self.rng.random() < 0.5
            text = "position(from_end=true)" if from_end else "position"
            return self.varied(Node("position", option=from_end, kind="number", text=text))
        if self.rng.random() < 0.5:
            return self.varied(call("length", self.text(1), kind="number"))
        return self.varied(call("frequency", self.without_label(lambda: self.values(1)), kind="number"))

    def number(self):
        if self.rng.random() < 0.5:
            return self.count()
        field = self.varied(self.field("x"))
        return Node("number", (field,), kind="number", text=field.text)

    def amount(self):
        rng = self.rng
        name = rng.choice(["real", "log", "vector", "count", "count", "share", "tfidf", "standard"])
        if name == "vector":
            node = call(name, self.text(1), option="vectors.txt", kind="number")
        elif name in COUNTING:
            counted = self.without_label(lambda: self.values(1)) if name == "tfidf" else self.values(1)
            node = call(name, counted, kind=counted.kind)
        elif name == "standard":
            node = call(name, self.without_label(self.number), kind="test")
        else:
            inner = self.amount() if rng.random() < 0.4 else self.number()
            node = self.rescaled(name, inner, rng.choice([0.0, 1.0, 2.0]))
        return self.varied(node)

    @staticmethod
    def rescaled(name, inner, plus):
        if name == "real":
            return call(name, inner, kind="test")
        return call(name, inner, option=plus, kind=inner.kind, written=f"plus={plus}")

    def as_number(self, node):
        """`log(count(…))` as a number is the logarithm of the count as a number."""
        if node.op in ("real", "log") and node.parts[0].valued:
            inner = self.as_number(node.parts[0])
            node = replace(node, parts=(inner,), kind="test" if node.op == "real" else "number")
        return Node("amount", (node,), kind="number", text=node.text)

    def pin(self, node):
        if node.kind == "number":
            value = float(self.rng.randint(1, 2))
        else:
            value = self.rng.choice(self.labels if node.op == "label" else [*WORDS[:5], "yes", "O"])
        if self.sequential and node.op != "vector" and self.rng.random() < 0.15:
            value = Edge(self.rng.choice([-1, -1, -2, 1]))
        return Node("pin", (node,), value, kind="test", text=f"({node.text} = {quoted(value)})")

    def test(self, depth):
        rng = self.rng

        def infix(op, sign, left, right, option=None):
            parts = (left,) if isinstance(right, str) else (left, right)
            right = right if isinstance(right, str) else f"({right.text})"
            return Node(op, parts, option, kind="test", text=f"({left.text} {sign} {right})")

        def literal():
            while not self.can_pin(operand := self.text(depth - 1) if rng.random() < 0.8 else self.count()):
                pass
            node = self.pin(operand)
            unequal = f"({operand.text} != {quoted(node.option)})"
            return node if rng.random() < 0.7 else Node("!", (node,), kind="test", text=unequal)

        def member():
            operand = self.text(depth - 1)
            # Only an example has a fold to be kept from, so a test of labels alone sees the whole set.
            members = self.set_of_texts(depth if operand.input_offsets else 0, operand.op == "label")
            return infix("in", "in", operand, members.text, members)

        def order():
            sign = rng.choice(["<", "<=", ">", ">="])
            if rng.random() < 0.5:
                return infix("order", sign, self.as_number(self.amount()), self.constant(0.61803), sign)
            return infix(
                "order", sign, self.number(), self.one_of(self.number, lambda: self.constant(2.0)), sign
            )

        def negation():
            inner = self.test(depth - 1)
            return Node("!", (inner,), kind="test", text=f"(!{inner.text})")

        makers = [
            literal,
            literal,
            member,
            member,
            lambda: call("capitalized", self.text(depth - 1), kind="test"),
            lambda: call("missing", self.text(depth - 1), kind="test"),
            lambda: infix("~", "~", self.text(depth - 1), '"^[aB]"', "^[aB]"),
            lambda: infix("=", "=", self.text(depth - 1), self.text(depth - 1)),
            lambda: Node("bias", option=True, kind="test", text="bias"),
        ]
        if depth > 0:
            both = [
                lambda s=sign: connected(s, [self.test(depth - 1), self.test(depth - 1)]) for sign in "&|"
            ]
            makers += [order, order, negation, *both]
        return self.varied(self.one_of(*makers))

    def set_of_texts(self, depth, of_labels=False):
        if depth > 0 and self.rng.random() < 0.6:
            allowed, self.may_read_label = self.may_read_label, True
            element = self.text(0)
            test = self.pin(self.label()) if self.rng.random() < 0.5 else self.test(depth - 1)
            self.may_read_label = allowed
            return Node("learnt", (element, test), text=f"{{{element.text} where {test.text}}}")
        if self.rng.random() < 0.3:
            return Node("lines", option=frozenset(LISTED), text='lines("listed.txt")')
        values = self.rng.sample(self.labels if of_labels else WORDS, 2)
        return Node("written", option=frozenset(values), text=f"{{{', '.join(map(quoted, values))}}}")

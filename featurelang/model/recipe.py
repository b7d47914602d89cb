"""A spec with its plugins found, built and checked against each other."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from featurelang.extract import Learnt
from featurelang.language import (
    Call,
    Document,
    Expr,
    Field,
    Spec,
    check,
    fields_of,
    named_files,
    parse,
)
from featurelang.language.expressions import Convert
from featurelang.model.class_weights import is_balanced
from featurelang.model.formats import PythonData, reader_named_by
from featurelang.plugin import (
    KINDS,
    BaseReader,
    Estimator,
    Optimizer,
    Plan,
    Reader,
    Registry,
    Request,
    Schema,
    default_registry,
    is_online,
)
from featurelang.plugin.contracts.capabilities import (
    DocumentReading,
    ListLabelling,
    Offering,
    SequenceReading,
    reads_probabilities,
)
from featurelang.runtime import FeaturelangError, SourceText, SpecError, State, cached_property, read_text
from featurelang.table import Table

SpecLike = str | os.PathLike[str]
"""A str is the text of a spec, and a Path is its file."""

_PLAN_PARTS = {"penalty": "penalty", "optimizer": "optimizer", "select": "selector", "smoother": "smoother"}
_NEEDS = {"orthant": "an L1 part or bounds", "quadratic": "an L2 part", "smooth": "a smooth part of its own"}


@dataclass(frozen=True, eq=False)
class Recipe:
    document: Document
    folder: Path
    registry: Registry
    implied_reader: str | None = None
    """The reader that a file's extension settled, for a spec with no `data:`."""
    fields: Sequence[str] | None = None
    """The data's fields, once it has been read."""
    label_values: Collection[str] | None = None
    sequences: bool | None = None
    decimal_marks: Mapping[str, str] = field(default_factory=dict)
    """How the training data wrote its numbers, which settles what a later 2.400 is."""
    encoding: str | None = None
    """Takes the place of the one in `data:`."""

    @staticmethod
    def of(
        spec: "SpecLike | Recipe", settings: Iterable[str] = (), registry: Registry | None = None
    ) -> "Recipe":
        """`settings` are further statements, each replacing any of its name."""
        if isinstance(spec, Recipe):
            recipe = spec
        elif isinstance(spec, str):
            if "\n" not in spec and spec.lower().endswith(".fl"):
                raise SpecError("a str is the text of a spec", hint=f"To read a file, give Path({spec!r}).")
            recipe = Recipe(parse(SourceText("<spec>", spec)), Path(), registry or default_registry())
        elif not isinstance(spec, os.PathLike):
            message = f"a spec is text or a Path, not a value of type {type(spec).__name__}"
            raise SpecError(message, hint="The spec comes first, and then the data.")
        else:
            path = Path(spec)
            registry = registry or default_registry()
            try:
                recipe = Recipe(parse(SourceText(str(path), read_text(path))), path.parent, registry)
            except FeaturelangError as error:
                if path.suffix == ".flm" or reader_named_by(path, registry):
                    error.hint = "By its name this is no spec. The spec comes first, and then the data."
                raise
        for statement in [settings] if isinstance(settings, str) else settings:
            recipe = recipe.amended(statement)
        return recipe

    def amended(self, statements: str) -> "Recipe":
        return replace(self, document=self.document.amended(statements))

    def without(self, *keys: str) -> "Recipe":
        """Less any of these settings that it has."""
        document = self.document
        for key in document.settings.keys() & keys:
            document = document.without(document.settings[key])
        return replace(self, document=document)

    def reading(self, data: Any) -> "Recipe":
        """With the reader that the name of this data implies, unless the spec names one."""
        if "data" in self.document.settings:
            return self
        named = reader_named_by(data, self.registry)
        return self if named in (None, self.implied_reader) else replace(self, implied_reader=named)

    def knowing(self, table: Table) -> "Recipe":
        """With the fields of this data, and whether it has sequences."""
        return replace(
            self,
            fields=table.field_names,
            label_values=None,
            sequences=table.starts is not None,
            decimal_marks={**self.decimal_marks, **table.decimal_marks},
        )

    @cached_property
    def _file_reader(self) -> Reader | None:
        reader: Reader | None = None
        if setting := self.document.settings.get("data"):
            reader = self.registry.build("data", setting, folder=self.folder)
        elif self.implied_reader:
            reader = self.registry.build_text("data", self.implied_reader)
        if self.encoding and isinstance(reader, BaseReader):
            reader.encoding = self.encoding
        return reader

    @property
    def reader_encoding(self) -> str:
        return self._file_reader.encoding if isinstance(self._file_reader, BaseReader) else "utf-8"

    @cached_property
    def reader(self) -> Reader:
        return self._file_reader or PythonData(Schema(sequences=self.spec.sequential or bool(self.sequences)))

    @cached_property
    def spec(self) -> Spec:
        schema = self._file_reader.schema if self._file_reader else Schema()
        fields, sequences = schema.fields if self.fields is None else self.fields, self.sequences
        if sequences is None and schema.fields is not None:
            sequences = schema.sequences
        spec = check(
            self.document,
            self.registry.signatures,
            folder=self.folder,
            fields=None if fields is None else [name for name in fields if name != "_"],
            label_values=self.label_values,
            default_label=schema.label,
            sequences=sequences,
            is_text=schema.is_text,
        )
        named = self.document.settings["model"].names if "model" in self.document.settings else ()
        entries = list(filter(None, (self.registry.entry("model", name) for name in named)))
        if any(isinstance(x.factory, ListLabelling) and x.factory.label_lists for x in entries):
            spec = replace(spec, label_lists=True)
        if any(isinstance(x.factory, SequenceReading) and x.factory.reads_sequences for x in entries):
            return replace(spec, sequential=True)
        return spec

    @cached_property
    def estimator(self) -> Estimator:
        estimator: Estimator = self._build("model", "maxent")
        return estimator

    @cached_property
    def fields_read(self) -> tuple[str, ...]:
        """The spec's fields, and those of any templates among the model's options."""
        found = list(self.spec.fields)

        def noting(text: str) -> Any:
            expressions = self.spec.expressions(text)
            found.extend(name for x in expressions for name in fields_of(x))
            return expressions

        if (setting := self.document.settings.get("model")) and setting.value.parts:
            self.registry.build("model", setting, noting, self.folder)
        return tuple(dict.fromkeys(found))

    @property
    def files(self) -> list[Path]:
        """The files that the spec names, for its sets and functions or among a setting's options."""
        names = [name for name, _ in named_files(self.spec)]
        nodes = [setting.value for setting in self.document.settings.values()]
        for node in nodes:
            nodes += node.parts
            if node.form == "string" and os.path.isfile(self.folder / node.text):
                names.append(node.text)
        return [self.folder / name for name in names]

    def plugins_needed(self, expressions: Iterable[Expr]) -> list[tuple[str, str, str]]:
        """The kind, name and provider of each plugin that prediction with these expressions needs."""
        nodes = (node for expression in expressions for node in expression.walk())
        needed = {("function", node.function.name) for node in nodes if isinstance(node, Call)}
        for key in self.document.settings.keys() & {"data", "model"}:
            needed |= {(key, name) for name in self.document.settings[key].names}
        entries = filter(None, (self.registry.entry(kind, name) for kind, name in sorted(needed)))
        return [(x.kind, x.name, x.provider) for x in entries]

    def request(self, labelled: bool, training: bool = False) -> Request:
        names, fields = fields_of(self.spec.label), self.fields_read
        if not training and self.spec.weight is not None:
            fields = self.without("weight").fields_read
        is_text = self.reader.schema.is_text
        whole = self.spec.sequential or is_text or not self.spec.templates
        converted = (node.operand for node in self.spec.nodes if isinstance(node, Convert))
        numbers = frozenset(operand.name for operand in converted if isinstance(operand, Field))
        label, texts = names[0] if names else None, frozenset(fields) - numbers
        return Request(
            fields,
            label,
            labelled,
            whole,
            training=training,
            numbers=numbers,
            texts=texts,
            decimal_marks={} if training else self.decimal_marks,
            label_lists=self.spec.label_lists,
            documents=is_text
            and isinstance(self.estimator, DocumentReading)
            and self.estimator.reads_documents,
        )

    def prediction_plan(self, states: State | None = None) -> Plan:
        """A plan without the plugins that only training needs."""
        spans = {key: setting.span for key, setting in self.document.settings.items()}
        return Plan(Learnt(self.spec, self.registry.functions, states), self.reader.schema, spans=spans)

    def check_statements(self) -> None:
        """Raises for a statement that is wrong in itself. The spec may still be unfinished."""
        expressions = self.spec.expressions
        for key, setting in self.document.settings.items():
            if key in KINDS:
                self.registry.build(key, setting, expressions, self.folder)

    def plan(self, states: State | None = None) -> Plan:
        """Raises for every mistake that shows without reading data."""
        uses, settings = self.estimator.settings, self.document.settings
        for key in settings.keys() - uses.keys() - {"data", "label", "model", "class_weight"}:
            hint = f"Remove it. This model takes: {', '.join(uses) or 'no further settings'}."
            raise SpecError(
                f"{self.name_of('model')} would ignore the {key} setting", settings[key].span, hint
            )
        if is_balanced(self.document) and ("weight" not in uses or "domain" in uses or self.spec.sequential):
            message = "class weights are for a classifier of independent examples that takes weights"
            raise SpecError(message, settings["class_weight"].span, "Remove this line.")
        if is_balanced(self.document) and self.spec.label_lists:
            message = "class weights need one label for each example"
            raise SpecError(message, settings["class_weight"].span, "Remove this line.")
        if self.spec.label is None and "domain" not in uses and self._knows_the_label_is_unset:
            raise SpecError(
                "the spec does not say what to predict", self.spec.source.name, "Add a line: label: FIELD"
            )
        for name, span in named_files(self.spec):
            if not (self.folder / name).is_file():
                raise SpecError(
                    f"there is no file {self.folder / name}", span, "Files are found beside the spec."
                )
        built = {
            part: self._build(key, self._default(key)) for key, part in _PLAN_PARTS.items() if key in uses
        }
        plan = replace(self.prediction_plan(states), **built)
        if self.spec.label_lists and reads_probabilities(plan.selector):
            message = f"{self.name_of('select')} takes one label for each example"
            raise SpecError(
                message, plan.spans.get("select"), "Write select: cutoff(2), or penalty: l1(0.1)."
            )
        if plan.optimizer is not None and (reason := self._unsuitable(plan.optimizer, plan)):
            raise self._mismatch(plan, reason)
        self.estimator.check(plan)
        return plan

    def name_of(self, key: str) -> str:
        """What a setting says, or its default."""
        if setting := self.document.settings.get(key):
            return setting.value.span.text
        return "maxent" if key == "model" else self._default(key) or "none"

    @cached_property
    def takes_penalty(self) -> bool:
        """False under an online trainer that handles none, such as the perceptron."""
        optimizer = self._build("optimizer", self.estimator.settings.get("optimizer"))
        return not is_online(optimizer) or bool(optimizer.handles)

    def _default(self, key: str) -> str | None:
        return "none" if key == "penalty" and not self.takes_penalty else self.estimator.settings.get(key)

    @property
    def _knows_the_label_is_unset(self) -> bool:
        """With no reader yet, a file's extension may still bring one that has an obvious label."""
        return self._file_reader is not None or self.fields is not None

    def _build(self, key: str, default: str | None) -> Any:
        if setting := self.document.settings.get(key):
            return self.registry.build(key, setting, self.spec.expressions, self.folder)
        return None if default is None else self.registry.build_text(key, default)

    def _unsuitable(self, optimizer: Optimizer, plan: Plan) -> str | None:
        offers = self.estimator.offers if isinstance(self.estimator, Offering) else frozenset()
        if lacking := optimizer.requires - offers:
            return f"needs {' and '.join(sorted(lacking))}, which {self.name_of('model')} cannot give"
        if is_online(optimizer) and reads_probabilities(plan.selector):
            return f"fits only the labels, and {self.name_of('select')} goes by fitted probabilities"
        if plan.penalty is not None and (unmet := plan.penalty.needs - optimizer.handles):
            needs = " and ".join(_NEEDS.get(need, need) for need in sorted(unmet))
            return f"cannot minimise {self.name_of('penalty')}, which has {needs}"
        return None

    def _mismatch(self, plan: Plan, reason: str) -> SpecError:
        working = []
        for entry in self.registry.entries("optimizer"):
            try:
                if not self._unsuitable(self.registry.build_text("optimizer", entry.name), plan):
                    working.append(entry.name)
            except FeaturelangError:
                continue
        where = plan.spans.get("optimizer") or plan.spans.get("penalty")
        hint = f"These optimizers would work: {', '.join(working)}." if working else None
        if plan.penalty is not None and plan.penalty.needs and not self.takes_penalty:
            hint = f"It takes no penalty: remove that line, or write penalty: none. {hint or ''}".rstrip()
        return SpecError(f"{self.name_of('optimizer')} {reason}", where, hint)

"""A spec under search, as groups of templates and settings, and the text that it is written as."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from featurelang.comparison.thresholds import with_threshold
from featurelang.language import parse
from featurelang.model.recipe import Recipe
from featurelang.plugin import Proposal
from featurelang.runtime import SourceText, cached_property

_ORDER = ("data", "label", "model", "penalty", "optimizer")


@dataclass(frozen=True, eq=False)
class Draft:
    own: Recipe
    """The user's statements, which stay as they are written."""
    definitions: Mapping[str, str]
    """All that proposals have made. The text has those that it uses."""
    settings: Mapping[str, str]
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Templates, by the title of their proposal. Those under no title always stay."""
    threshold: float | None = None

    def adding(self, proposal: Proposal) -> "Draft":
        document = parse(SourceText(f"<{proposal.title}>", "\n".join(proposal.statements)))
        groups = {title: lines for title, lines in self.groups.items() if title not in proposal.replaces}
        title = "" if proposal.role == "base" else proposal.title
        if lines := [x.span.text for x in document.templates]:
            groups[title] = (*groups.get(title, ()), *lines)
        settings = {key: setting.value.span.text for key, setting in document.settings.items()}
        return replace(self, groups=groups, settings={**self.settings, **settings})

    def without(self, *titles: str) -> "Draft":
        return replace(self, groups={x: lines for x, lines in self.groups.items() if x not in titles})

    def with_only(self, *templates: str) -> "Draft":
        """Without even the user's own templates."""
        document = self.own.document
        while document.templates:
            document = document.without(document.templates[0])
        return replace(self, own=replace(self.own, document=document), groups={"": templates}, threshold=None)

    def setting(self, key: str, value: str) -> "Draft":
        return replace(self, settings={**self.settings, key: value})

    @cached_property
    def recipe(self) -> Recipe:
        return self.written()

    def written(self, heading: str = "", remarks: Mapping[str, str] | None = None) -> Recipe:
        """`remarks` follow the titles of the groups."""
        own, settings = self.own.document, self._settings()
        for key in settings.keys() & own.settings.keys():
            own = own.amended(f"{key}: {settings.pop(key)}")
        width = max(map(len, settings), default=0) + 1
        top = [f"# {line}" for line in heading.splitlines()]
        top += [f"{key + ':':{width}} {value}" for key, value in settings.items()]
        parts = ["\n".join(top), own.source.text.strip("\n"), "\n".join(self._definitions())]
        for title, lines in self.groups.items():
            comment = " ".join(f"{title}{(remarks or {}).get(title, '')}".split())
            parts.append("\n".join([f"# {comment}"] * bool(title) + list(lines)))
        text = "\n\n".join(filter(None, parts)) + "\n"
        return replace(self.own, document=parse(SourceText("<auto>", text)))

    @property
    def statements(self) -> str:
        """What it adds to the user's own."""
        had = {"data": self.own.implied_reader} | {
            key: x.value.span.text for key, x in self.own.document.settings.items()
        }
        settings = [f"{key}: {value}" for key, value in self._settings().items() if value != had.get(key)]
        return "\n".join([*settings, *self._definitions(), *(x for xs in self.groups.values() for x in xs)])

    def _settings(self) -> dict[str, str]:
        settings = dict(self.settings)
        if self.threshold is not None:
            settings["model"] = with_threshold(replace(self, threshold=None).recipe, self.threshold)
        return {key: settings[key] for key in (*_ORDER, *settings) if key in settings}

    def _definitions(self) -> list[str]:
        text, used = "\n".join(line for lines in self.groups.values() for line in lines), []
        for name, expression in reversed(list(self.definitions.items())):  # Each uses only earlier ones.
            if re.search(
                rf"(?<![\w\\]){re.escape(name)}(?!\w)", re.sub(r'"(\\.|[^"\\])*"|`[^`]*`', "", text)
            ):
                text += f"\n{expression}"
                used.append(name)
        width = max(map(len, used), default=0)
        return [f"{name:{width}} := {self.definitions[name]}" for name in reversed(used)]

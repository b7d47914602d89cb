"""Finding plugins, and building them from the settings of a spec."""

import importlib.util
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy

from featurelang.extract import Function
from featurelang.language import Node, Setting, Signature, parse
from featurelang.language.textbook import NAME_HINTS
from featurelang.plugin.contracts.optimizers import PenaltySum
from featurelang.plugin.contracts.proposals import Outline, Proposal
from featurelang.plugin.loading.entries import Entry, entry_of, origin_of
from featurelang.plugin.loading.hooks import Hooks
from featurelang.plugin.loading.introspection import InvalidPluginError
from featurelang.plugin.loading.options import (
    NOUNS,
    Expressions,
    OptionReader,
)
from featurelang.runtime import (
    FeaturelangError,
    PluginError,
    SourceText,
    SpecError,
    fork_safe_lock,
    nearest,
    warn,
)

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Registered = TypeVar("Registered", bound=Callable[..., Any])
Defaults = Sequence[tuple[str, str, Mapping[str, Any]]]
"""The kind and the name of some entries, each with new defaults for options."""

_HOOKS = {
    "model": "featurelang_estimators",
    "smoother": "featurelang_smoothers",
    "optimizer": "featurelang_optimizers",
    "penalty": "featurelang_penalties",
    "select": "featurelang_selectors",
    "data": "featurelang_readers",
    "function": "featurelang_functions",
}
KINDS = tuple(_HOOKS)
_PROPOSALS = "featurelang_proposals"
_lock = fork_safe_lock()
_PROJECT = "featurelang"


_loading: ContextVar[tuple["Registry", str] | None] = ContextVar("loading", default=None)
"""The registry that is running a plugin's module, and the name of that plugin."""


class Registry:
    """Everything that a spec can name. What cannot be registered draws a warning and is left out."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self.files: Mapping[Path, bytes] = {}
        """The plugin files that it ran, with their code."""
        self.defaults: Defaults = ()
        # Each table is replaced and never changed, so a reader needs the lock only to get one.
        self._entries: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}
        self._waiting: dict[str, EntryPoint] = {}
        """The entry point of each kind's built-in plugins, until that kind is first needed."""
        self._proposers: Mapping[str, Callable[..., Any]] = {}
        """The hook for proposals of each plugin that has one."""
        self._offers = 0
        """Calls of `add`, which tell a module that registers as it runs from one that forgot to."""

    def entries(self, kind: str) -> list[Entry]:
        return [entry for _, entry in sorted(self._table(kind).items())]

    def entry(self, kind: str, name: str) -> Entry | None:
        return self._table(kind).get(name)

    def _table(self, kind: str) -> dict[str, Entry]:
        with _lock:
            if point := self._waiting.pop(kind, None):
                try:
                    self._load(_PROJECT, point)
                except BaseException:
                    self._waiting[kind] = point
                    raise
            return self._entries[kind]

    @property
    def functions(self) -> Mapping[str, Function]:
        return {name: entry.function for name, entry in self._table("function").items() if entry.function}

    @property
    def signatures(self) -> Mapping[str, Signature]:
        return {name: function.signature for name, function in self.functions.items()}

    def proposals(self, outline: Outline) -> Iterator[tuple[str, Proposal]]:
        """What each plugin proposes for such data, with its name. The built-in ones come first."""
        self._table("function")
        for provider, hook in sorted(self._proposers.items(), key=lambda pair: pair[0] != _PROJECT):
            try:
                found = [replace(proposal) for result in hook(outline=outline) for proposal in result]
            except Exception as error:
                hint = "It returns or yields Proposal objects."
                self._report(f"the hook {_PROPOSALS} of the plugin {provider} failed: {_cause(error)}", hint)
            else:
                yield from ((provider, proposal) for proposal in found)

    def copy(self, further: Iterable[Entry] = ()) -> "Registry":
        """The same entries and any `further` ones, in a registry that can grow without touching this one."""
        twin = Registry()
        with _lock:
            twin._entries, twin._waiting, twin.files = dict(self._entries), dict(self._waiting), self.files
            twin._proposers = self._proposers
        for entry in further:
            twin._entries[entry.kind] = {**twin._table(entry.kind), entry.name: entry}
        return twin

    def with_defaults(self, defaults: Defaults) -> "Registry":
        """The same entries, some with the defaults that they had when a model was trained."""
        if not defaults:
            return self
        changed = [self._table(kind)[name].with_defaults(values) for kind, name, values in defaults]
        twin = self.copy(changed)
        twin.defaults = defaults
        return twin

    # Registering.

    def add(self, kind: str, name: str, factory: Callable[..., Any], provider: str | None = None) -> None:
        """Of two things with one name the first stays, unless the second is the first, defined again."""
        if kind not in KINDS:
            raise PluginError(f"there is no kind of plugin called {kind}", hint=nearest(kind, KINDS))
        self._offers += 1
        provider = provider or str(getattr(factory, "__module__", "Python"))
        try:
            entry = entry_of(kind, name, factory, provider)
        except (InvalidPluginError, TypeError) as error:  # TypeError is for an annotation that is no type.
            self._report(f"the {NOUNS[kind]} {name} of the plugin {provider} is left out: {error}")
            return
        with _lock:
            first = self.entry(kind, name)
            if first is None or origin_of(first) == origin_of(entry):
                self._entries[kind] = {**self._entries[kind], name: entry}
                return
        self._report(
            f"the {NOUNS[kind]} {name} of the plugin {provider} is left out: {first.provider} has one already"
        )

    def add_plugin(self, plugin: object, provider: str | None = None) -> None:
        """Registers what the hooks of a module or object return."""
        provider = provider or str(getattr(plugin, "__name__", type(plugin).__name__))
        self._add_hooks(plugin, provider, self._offers)

    def load_file(self, path: Path, code: bytes | None = None) -> None:
        """Runs a Python file that has hooks or calls `register_function`. If it fails, that is an error.

        `code` stands for the contents of a file that is on another machine.
        """
        path = Path(path)
        name = "_featurelang_plugin_" + re.sub(r"\W", "_", str(path.resolve()))
        found = importlib.util.spec_from_file_location(name, path)
        if (code is None and not path.is_file()) or found is None or found.origin is None:
            raise PluginError("a plugin must be a Python file that exists", str(path))
        before = self._offers
        module = sys.modules[name] = importlib.util.module_from_spec(found)
        try:
            with self._running(path.name):
                code = path.read_bytes() if code is None else code
                exec(compile(code, found.origin, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            import traceback

            del sys.modules[name]
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f":{frame.lineno}" for frame in frames if frame.filename == found.origin]
            raise PluginError(
                f"the plugin failed: {_cause(error)}", "".join([str(path), *lines[-1:]])
            ) from error
        self.files = {**self.files, path.absolute(): code}
        self._add_hooks(module, path.name, before)

    def load_installed(self) -> None:
        """Registers the entry points of the group `featurelang`, the built-in ones first."""
        from importlib.metadata import entry_points

        points = entry_points(group=_PROJECT)
        names = {dist: dist.name for dist in {point.dist for point in points} if dist}
        providers = [(names[point.dist] if point.dist else point.name, point) for point in points]
        kinds = {module: kind for kind, module in _HOOKS.items()}
        for provider, point in sorted(providers, key=lambda p: (p[0] != _PROJECT, p[0], p[1].name)):
            if provider == _PROJECT and point.value in kinds:
                self._waiting[kinds[point.value]] = point
            else:
                self._load(provider, point)

    def _load(self, provider: str, point: "EntryPoint") -> None:
        before = self._offers
        try:
            with self._running(provider):
                plugin = point.load()
        except (Exception, SystemExit) as error:
            self._report(f"the plugin {provider} ({point.value}) cannot be loaded: {_cause(error)}")
        else:
            self._add_hooks(plugin, provider, before)

    @contextmanager
    def _running(self, provider: str) -> Iterator[None]:
        token = _loading.set((self, provider))
        try:
            yield
        finally:
            _loading.reset(token)

    def _add_hooks(self, plugin: object, provider: str, before: int) -> None:
        # A manager to each plugin, because pluggy stops a whole call or check at the first fault.
        manager = pluggy.PluginManager(_PROJECT)
        manager.add_hookspecs(Hooks)
        try:
            manager.register(plugin, provider)
        except Exception as error:
            self._report(f"the plugin {provider} cannot be loaded: {_cause(error)}")
            return
        used = [caller.name for caller in manager.get_hookcallers(plugin) or ()]
        for hook in used:
            if hook == _PROPOSALS:
                self._proposers = {**self._proposers, provider: manager.hook.featurelang_proposals}
            elif hook not in _HOOKS.values():
                hint = nearest(hook, [*_HOOKS.values(), _PROPOSALS])
                self._report(f"the plugin {provider} has an unknown hook {hook}", hint)
        if not used and before == self._offers and provider != _PROJECT:
            hint = "Mark each hook with @hookimpl, or a function with @register_function."
            self._report(f"the plugin {provider} registers nothing", hint)
        for kind, hook in _HOOKS.items():
            try:
                named = [item for result in getattr(manager.hook, hook)() for item in dict(result).items()]
            except Exception as error:
                hint = "A hook returns a dict from names to classes or functions."
                self._report(f"the hook {hook} of the plugin {provider} failed: {_cause(error)}", hint)
                continue
            for name, factory in named:
                self.add(kind, name, factory, provider)

    def _report(self, problem: str, hint: str | None = None) -> None:
        self.problems.append(f"{problem}. {hint}" if hint else problem)
        warn(problem, hint=hint)

    # Building.

    def build(
        self, kind: str, setting: Setting, expressions: Expressions | None = None, folder: Path = Path()
    ) -> Any:
        """What a setting names. `expressions` checks templates among its options; files are in `folder`."""

        def build(kind: str, node: Node) -> Any:
            if node.form == "group":
                return build(kind, node.parts[0])
            if node.form == "sum" and kind == "penalty":
                return PenaltySum(tuple(build(kind, part) for part in node.parts))
            entry = self._find(kind, node)
            positional, keywords = OptionReader(build, expressions, folder).arguments(node, entry.parameters)
            try:
                return entry.factory(*positional, **keywords)
            except FeaturelangError as error:
                error.where = error.where or node.span
                raise
            except ValueError as error:
                raise SpecError(str(error), node.span) from None
            except Exception as error:
                message = (
                    f"the {NOUNS[kind]} {entry.name} of the plugin {entry.provider} failed: {_cause(error)}"
                )
                raise PluginError(message, node.span) from error

        return build(kind, setting.value)

    def build_text(self, kind: str, text: str) -> Any:
        """What the setting `kind: text` would name."""
        return self.build(kind, parse(SourceText(f"<{kind}>", f"{kind}: {text}")).settings[kind])

    def _find(self, kind: str, node: Node) -> Entry:
        entries, noun = self._table(kind), NOUNS[kind]
        if node.form == "sum":
            raise SpecError(f"only penalties can be added; choose one {noun}", node.span)
        if node.form not in ("word", "call"):
            is_file = kind == "data" and node.form == "string"
            known = "The data file is given with the command. " * is_file + f"Known: {', '.join(entries)}."
            raise SpecError(f"the {noun}'s name is needed here", node.span, known)
        if node.text in entries:
            return entries[node.text]
        hints = [f"Write {other}: {node.text}." for other in KINDS[:-1] if self.entry(other, node.text)]
        hint = hints[0] if hints else NAME_HINTS.get((kind, node.text.lower())) or nearest(node.text, entries)
        raise SpecError(f"unknown {noun} {node.text}", node.head, hint)


def _cause(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


_default: Registry | None = None


def default_registry() -> Registry:
    """The installed plugins, and whatever has been registered from Python since."""
    global _default
    with _lock:
        if _default is None:
            _default = Registry()  # Set first, as a plugin may ask for it while it loads.
            try:
                _default.load_installed()
            except BaseException:
                _default = None
                raise
        return _default


def register_function(function: Registered, name: str | None = None) -> Registered:
    """Lets specs call a typed Python function, under its own name by default. Works as a decorator."""
    registry, provider = _loading.get() or (default_registry(), None)
    registry.add("function", name or getattr(function, "__name__", ""), function, provider)
    return function

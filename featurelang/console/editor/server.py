"""A draft's answers in the Language Server Protocol."""

import re
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygments import token

from featurelang.console.editor.draft import Draft
from featurelang.language.pieces import pieces
from featurelang.runtime import FeaturelangError, SourceText, Span
from featurelang.runtime.text_files import plain_text

_COLOURS = {
    token.Keyword: "keyword",
    token.Name.Builtin: "function",
    token.Name.Function: "macro",
    token.String: "string",
    token.Number: "number",
    token.Operator: "operator",
    token.Operator.Word: "operator",
    token.Comment: "comment",
}
_LEGEND = list(dict.fromkeys(_COLOURS.values()))
_KINDS = {
    "(": lsp.CompletionItemKind.Function,
    "=": lsp.CompletionItemKind.Property,
    " ": lsp.CompletionItemKind.Keyword,
}
"""By a completion's last character."""

# Whole texts, since pygls would apply an edit to the wrong line after a character such as U+2028.
server = LanguageServer("featurelang", version("featurelang"), lsp.TextDocumentSyncKind.Full)


def _draft(uri: str) -> Draft:
    text = plain_text(server.workspace.get_text_document(uri).source)
    return _reviewed(SourceText(uri, text), Path(to_fs_path(uri) or "").parent)


_reviewed = lru_cache(maxsize=8)(Draft.of)


def _located(params: lsp.CompletionParams | lsp.HoverParams | lsp.DefinitionParams) -> tuple[Draft, int]:
    draft = _draft(params.text_document.uri)
    lines = [f"{line}\n" for line in draft.source.text.split("\n")]
    at = server.workspace.position_codec.position_from_client_units(lines, params.position)
    return draft, min(sum(map(len, lines[: at.line])) + at.character, len(draft.source.text))


def _range(span: Span) -> lsp.Range:
    def position(place: int) -> lsp.Position:
        before = span.source.text[:place]
        units = server.workspace.position_codec.client_num_units(before.rpartition("\n")[2])
        return lsp.Position(before.count("\n"), units)

    return lsp.Range(position(span.start), position(span.end))


def _diagnostic(error: FeaturelangError, source: SourceText) -> lsp.Diagnostic:
    span = error.where
    if not isinstance(span, Span) or span.source.name != source.name:
        span = Span(source, 0, len(source.text.partition("\n")[0]))
    message = f"{error.message}. {error.hint}" if error.hint else error.message
    return lsp.Diagnostic(_range(span), message, lsp.DiagnosticSeverity.Error, source="featurelang")


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def diagnose(params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams) -> None:
    _reviewed.cache_clear()  # A file that the spec names may have come or gone.
    draft = _draft(uri := params.text_document.uri)
    found = [_diagnostic(error, draft.source) for error in draft.mistakes]
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found))


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def forget(params: lsp.DidCloseTextDocumentParams) -> None:
    server.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(params.text_document.uri, []))


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["(", "=", "/"]))
def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    (draft, place), items = _located(params), []
    begun = re.split(r"\W", draft.source.text[:place])[-1]
    for one in draft.completions(place):
        # A path's completion is only its rest, but an editor matches the word that was begun.
        text, back = (one.text, -one.start_position) if one.start_position else (begun + one.text, len(begun))
        edit = lsp.TextEdit(_range(Span(draft.source, place - back, place)), text)
        kind = _KINDS.get(text[-1], lsp.CompletionItemKind.Value)
        items.append(lsp.CompletionItem(text, kind=kind, detail=one.display_meta_text, text_edit=edit))
    return items


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    if (found := Draft.help(*_located(params))) is None:
        return None
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, "\n\n".join(filter(None, found))))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def find_definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    found = Draft.definition(*_located(params))
    return lsp.Location(params.text_document.uri, _range(found.span)) if found else None


@server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend(_LEGEND, []))
def colour(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    """Each token's line and column are given as steps from the token before."""
    units, numbers, down = server.workspace.position_codec.client_num_units, [], 0
    for line in _draft(params.text_document.uri).source.text.split("\n"):
        across = 0
        for _, kind, piece in pieces(line):
            if kind in _COLOURS:
                numbers += [down, across, units(piece), _LEGEND.index(_COLOURS[kind]), 0]
                down = across = 0
            across += units(piece)
        down += 1
    return lsp.SemanticTokens(numbers)

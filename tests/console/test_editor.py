import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from featurelang.console.editor.draft import Draft
from featurelang.runtime import SourceText

HEAD = "data: columns(word, tag)\nlabel: tag\nW := lower(word)\n"


def at_cursor(text):
    return Draft.of(SourceText("a.fl", text.replace("▮", "")), Path()), text.index("▮")


@pytest.mark.parametrize(
    ("text", "offered"),
    [
        (HEAD + "wrod\nsuf▮\nword", ["suffix("]),
        (HEAD + "broken(\nsmoother: knes▮", ["kneser_ney"]),
        (HEAD + "optimizer: lbfgs(  # it's long\n  tol▮\n)", ["tolerance="]),
        (HEAD + "prefix(W▮", ["W"]),
        ("data: columns(token, tag)\nlower(tok▮)", ["token"]),
        ("pena▮", ["penalty: "]),
        (HEAD + "word  # suf▮", []),
    ],
)
def test_completion_in_a_spec_with_mistakes(text, offered):
    assert [one.text for one in Draft.completions(*at_cursor(text))] == offered


@pytest.mark.parametrize(
    ("line", "usage"),
    [
        ("suf▮fix(word, 2)", "suffix("),
        ("model: cr▮f", "crf("),
        ("optimizer: lbfgs(mem▮ory=3)", "memory: "),
        ("pen▮alty: l2", "penalty:"),
        ("word & W▮[-1]", "W := lower(word)"),
        ("f(W) := suffix(W▮, 2)", None),
        ('word = "suf▮fix"', None),
        ("wo▮rd", None),
    ],
)
def test_help(line, usage):
    found = Draft.help(*at_cursor(HEAD + line))
    assert (found and found[0][: len(usage)]) == usage


def test_check_lists_every_mistake(run):
    Path("bad.fl").write_text("label: topic\nwords(txet)\n  lowr(text)\n")
    result = run("check", "bad.fl", "topics.csv", "--json", "--set", "text &", status=2)
    found = [(x["line"], x["column"], x["message"], x["hint"]) for x in json.loads(result.stdout)["problems"]]
    assert found[:2] == [
        (2, 7, "unknown field txet", "Did you mean text?"),
        (3, 3, "unknown function lowr", "Did you mean lower?"),
    ]
    assert found[2][:3] == (None, None, "something must follow &") and result.stderr.count("error: ") == 3
    assert run.json("check", "topics.fl")["problems"] == []


def test_a_client_drives_the_server(tmp_path):
    client = pytest.importorskip("pygls.lsp.client").LanguageClient("test", "1")
    from lsprotocol import types as lsp

    (tmp_path / "names.txt").write_text("Ann\n")
    (tmp_path / "loud.py").write_text(
        "import featurelang\n\n@featurelang.register_function\n"
        'def shout(text: str) -> str:\n    """Makes it loud."""\n    return text\n'
        'print("loaded", flush=True)\n'
    )
    uri, published = (tmp_path / "my tagger.fl").as_uri(), asyncio.Queue()
    text = HEAD + 'word = "😀\u2028" & wrod\nshout(W)\nW in lines("names.txt")\nword &\n'

    @client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    def note(params):
        published.put_nowait(params.diagnostics)

    def place(line, character):
        return lsp.TextDocumentIdentifier(uri), lsp.Position(line, character)

    async def converse():
        await client.start_io(
            sys.executable, "-m", "featurelang", "lsp", "--plugin", str(tmp_path / "loud.py")
        )
        await client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
        client.initialized(lsp.InitializedParams())
        opened = lsp.TextDocumentItem(uri, "featurelang", 1, text.replace("\n", "\r\n"))
        client.text_document_did_open(lsp.DidOpenTextDocumentParams(opened))
        found = {str(x.range): x.message for x in await published.get()}
        assert found.keys() == {"3:15-3:19", "6:5-6:6"}  # The emoji is two UTF-16 units.
        assert found["3:15-3:19"] == "unknown field wrod. Did you mean word?"

        for where, edit in [((4, 4), ("4:0-4:4", "shout(")), ((5, 15), ("5:12-5:15", "names.txt"))]:
            (item,) = await client.text_document_completion_async(lsp.CompletionParams(*place(*where)))
            assert (str(item.text_edit.range), item.text_edit.new_text) == edit
        shown = await client.text_document_hover_async(lsp.HoverParams(*place(4, 1)))
        assert shown.contents.value == "shout(text: text)\n\nMakes it loud."
        defined = await client.text_document_definition_async(lsp.DefinitionParams(*place(4, 6)))
        assert (defined.uri, str(defined.range)) == (uri, "2:0-2:16")
        assert await client.text_document_definition_async(lsp.DefinitionParams(*place(99, 0))) is None
        colours = await client.text_document_semantic_tokens_full_async(
            lsp.SemanticTokensParams(place(0, 0)[0])
        )
        assert list(colours.data[:10]) == [
            0,
            0,
            4,
            0,
            0,
            0,
            6,
            7,
            1,
            0,
        ]  # A keyword, and a function 6 further on.

        mended = lsp.TextDocumentContentChangeWholeDocument(HEAD + "W\n")
        version = lsp.VersionedTextDocumentIdentifier(2, uri)
        client.text_document_did_change(lsp.DidChangeTextDocumentParams(version, [mended]))
        assert not await published.get()
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()

    asyncio.run(asyncio.wait_for(converse(), 120))


def test_the_server_exits_cleanly():
    pytest.importorskip("pygls")
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"id": 2, "method": "shutdown"},
        {"method": "exit"},
    ]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages]
    sent = b"".join(b"Content-Length: %d\r\n\r\n%b" % (len(body), body) for body in bodies)
    done = subprocess.run([sys.executable, "-m", "featurelang", "lsp"], input=sent, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"") and b"capabilities" in done.stdout

"""Text with a tag after each word, as the Brown corpus and NLTK have it."""

import re
from collections.abc import Sequence

from featurelang.plugin import Example, LineReader, Schema

_TOKEN = re.compile(r"[^ \t]+")


class Tagged(LineReader):
    """One sentence a line, of word/TAG tokens: word and tag. For prediction, plain words will do."""

    schema = Schema(("word", "tag"), label="tag", sequences=True)
    line_is_sequence = True

    def __init__(self, *, separator: str = "/", limit: int | None = None, encoding: str = "utf-8") -> None:
        super().__init__(limit=limit, encoding=encoding)
        if not _TOKEN.fullmatch(separator):
            raise ValueError('the separator must be text without spaces, such as "_"')
        self._separator = separator

    def parse(self, line: str, labelled: bool) -> list[Example]:
        tokens, examples = _TOKEN.findall(line), []
        for token in tokens:
            word, _, tag = token.rpartition(self._separator)
            if not (word and tag):
                if labelled:
                    raise ValueError(f"{token[:40]!r} is not of the form word{self._separator}TAG")
                return [{"word": token} for token in tokens]
            examples.append({"word": word, "tag": tag})
        return list(examples)

    def format(self, line: str, labels: Sequence[str]) -> str:
        tags = iter(labels)
        return _TOKEN.sub(lambda token: token[0] + self._separator + next(tags), line)

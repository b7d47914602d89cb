"""Functions that rewrite text: by a pattern, or by the Snowball project's stemmers."""

import re
import unicodedata
from functools import partial
from types import SimpleNamespace

from featurelang.extract import search_each
from featurelang.plugin import Option, vectorised


@vectorised
def replace(text: list[str], pattern: re.Pattern[str], replacement: Option[str]) -> list[str]:
    """The text with every match of the pattern replaced. The replacement may name a group: \\1."""
    import regex

    # Replacing takes the place of searching, and so gets the same guard against a runaway pattern.
    replacing = SimpleNamespace(pattern=pattern.pattern, search=partial(pattern.sub, replacement))
    try:
        return [unicodedata.normalize("NFC", x) for x in search_each(replacing, text)]
    except (regex.error, IndexError) as error:
        raise ValueError(f"cannot replace with {replacement}: {error}") from None


@vectorised
def stem(text: list[str], language: Option[str]) -> list[str]:
    """The stem of a word in lower case, by the Snowball stemmer of a language such as english or de."""
    import Stemmer

    try:
        stemmer = Stemmer.Stemmer(language.lower(), 0)  # One for each call, as threads cannot share it.
    except (KeyError, UnicodeError):
        known = ", ".join(Stemmer.algorithms())
        raise ValueError(f"there is no stemmer for {language}. The languages are: {known}") from None
    return list(stemmer.stemWords(text))

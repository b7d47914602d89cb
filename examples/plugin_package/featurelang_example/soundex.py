"""A function: names that sound alike get one code."""

import unicodedata
from itertools import groupby

_GROUPS = ("AEIOUY", "BFPV", "CGJKQSXZ", "DT", "L", "MN", "R")
_DIGITS = {letter: str(digit) for digit, letters in enumerate(_GROUPS) for letter in letters}


def soundex(text: str) -> str | None:
    """The American Soundex code, such as R163 for Robert and Rupert. Nothing without a Latin letter."""
    letters = [char for char in unicodedata.normalize("NFKD", text).upper() if "A" <= char <= "Z"]
    if not letters:
        return None
    # H and W are skipped, so unlike a vowel they do not part two equal digits.
    digits = [_DIGITS.get(letters[0], "0"), *(_DIGITS[char] for char in letters[1:] if char in _DIGITS)]
    runs = [digit for digit, _ in groupby(digits)]
    return (letters[0] + "".join(runs[1:]).replace("0", "") + "000")[:4]

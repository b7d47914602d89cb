"""Templates for sentence boundaries. None needs a list of words."""

from collections.abc import Iterator

from featurelang.plugin import Outline, Proposal


def propose(data: Outline) -> Iterator[Proposal]:
    before = data.define("before", "squeeze(shape(pref))")
    ending = data.define("ending", "concat(sign, squeeze(shape(suff)))")
    after = data.define("after", "squeeze(shape(next))")
    initial = data.define("initial", f"prefix({after}, 1)")
    bare = data.define("bare", r'extract(next, "\w+")')
    ends, goes_on = f'{data.label}="yes"', f'{data.label}="no"'
    short = data.define("ABBREVIATIONS", f'{{lower(pref) where suff="" & {goes_on}}}')
    titles = data.define("TITLES", f'{{pref where suff="" & capitalized(next) & {goes_on}}}')
    openers = data.define("OPENERS", f"{{{bare} where {ends}}}")
    names = data.define("NAMES", f"{{{bare} where capitalized(next) & {goes_on}}}")
    small = data.define("SMALL", f"{{{bare} where !capitalized({bare})}}")
    known = data.define("known", f"text(lower(pref) in {short})")

    yield Proposal("Settings", ["penalty: l2(0.1)", "bias", "sign"], "base")
    yield Proposal("Shapes", [ending, after, f"{ending} & {after}", f"{ending} & {initial}"], "start")
    yield Proposal(
        "Shapes before the sign",
        [f"{before} & {ending} & {initial}", f"shape(pref) & {ending}", f"squeeze(shape(prev)) & {before}"],
        "start",
    )
    yield Proposal("Words", ["lower(pref)", "next"], "start")
    yield Proposal(
        "Abbreviations", [f"{known} & {ending} & {initial}", f"text(pref in {titles}) & {ending}"], "start"
    )
    yield Proposal(
        "Words that open sentences",
        [
            f"text({bare} in {openers}) & text({bare} in {names}) & {initial}",
            f"text(lower({bare}) in {small}) & {initial} & {known}",
        ],
        "start",
    )
    yield Proposal("Short words", [f"length(pref) < 4 & {ending}", f"length(next) < 4 & {initial}"])
    yield Proposal("No vowel", [f'text(lower(pref) ~ "[aeiouy]") & {before} & {ending}'])
    yield Proposal("Letters beside the sign", ["suffix(lower(pref), 1..2)", "prefix(next, 1..2)"])
    yield Proposal("Words with shapes", [f"lower(pref) & {initial}", f"next & {before}"])
    yield Proposal("The word before", ["lower(prev)"])
    yield Proposal("The whole token", ["token", "sign & suff"])
    yield Proposal("Atoms", ["sign", before, ending, after, "lower(pref)", "next"], "atoms")

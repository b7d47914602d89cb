"""What the state of an earlier format lacks, so that its model gives the answers that it always gave."""

from featurelang.runtime import State

_DEFAULTS_OF_VERSION_1 = (
    ("data", "boundaries", {"signs": ".!?", "at_whitespace": True}),
    ("function", "words", {"joiners": False}),
    ("function", "concat", {"skip_missing": False}),
)


def migrated(state: State, version: int) -> State:
    if version == 1:
        # The spec stays as it was written, because features are stored under their printed expressions.
        return {
            **state,
            "defaults": [one for one in _DEFAULTS_OF_VERSION_1 if one[1] in str(state.get("spec"))],
        }
    return state

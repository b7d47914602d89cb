"""The tasks that run on workers.

Functions reach them pickled, so that Dask neither searches nor opens them, and what fails to load fails here.
"""

import pickle
from dataclasses import dataclass, field
from typing import Any

from featurelang.runtime import FeaturelangError, Listener, listening, using_threads


def _address() -> str:
    from distributed import get_worker

    return str(get_worker().address)


@dataclass(eq=False)
class Shard:
    """A value, and the steps that make it from nothing. Only the steps travel: data is read again."""

    steps: tuple[bytes, ...] = ()
    birthplace: str | None = None
    done: int = 0
    value: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.steps, self.birthplace)

    def made(self) -> Any:
        for step in self.steps[self.done :]:
            self.value, self.done = pickle.loads(step)(self.value), self.done + 1
        return self.value


@dataclass(eq=False)
class Reply(Listener):
    """What some shards answer. A user's mistake is an answer too, so that Dask does not log it as a crash."""

    value: Any = None
    error: FeaturelangError | None = None
    messages: list[tuple[bool, str]] = field(default_factory=list)
    """Whether each is a warning, and its text."""
    places: list[tuple[str, bool]] = field(default_factory=list)
    """For each shard, the worker that answered, and whether it has only a copy of the shard."""

    def notice(self, message: str) -> None:
        self.messages.append((False, message))

    def warning(self, message: str) -> None:
        self.messages.append((True, message))


def hold(content: bytes) -> bytes:
    """Unlike scattered data, the result of a task survives the death of its worker."""
    return content


def extend(shard: Shard | None, *steps: bytes) -> Shard:
    shard = shard or Shard()
    return Shard((*shard.steps, *steps), _address(), shard.done, shard.value)


def answer(shard: Shard, look: bytes, threads: int) -> Reply:
    address = _address()
    reply = Reply(places=[(address, shard.birthplace != address)])
    try:
        with listening(reply), using_threads(threads):
            value = shard.made()  # First, as it loads the plugins that `look` may need.
            reply.value = pickle.loads(look)(value)
    except FeaturelangError as error:
        error.message += f" (on the worker {address})"
        reply.error = error
    return reply


def combine(merge: bytes, *replies: Reply) -> Reply:
    error = next((reply.error for reply in replies if reply.error), None)
    return Reply(
        None if error else pickle.loads(merge)([reply.value for reply in replies]),
        error,
        [message for reply in replies for message in reply.messages],
        [place for reply in replies for place in reply.places],
    )

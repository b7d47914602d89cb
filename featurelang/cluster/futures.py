"""Shards as futures of a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import Any, TypeVar

from featurelang.cluster import worker
from featurelang.cluster.connection import Cluster
from featurelang.runtime import notice, warn

Result = TypeVar("Result")

_MERGED_AT_ONCE = 4


@dataclass(eq=False)
class Place:
    """Where a shard lives. Its threads stay the same if it moves, and so does its arithmetic."""

    address: str
    threads: int


@dataclass(frozen=True, eq=False)
class ClusterShards:
    cluster: Cluster
    places: Sequence[Place]
    futures: list[Any]

    @staticmethod
    def of(cluster: Cluster, places: Sequence[Place], values: Sequence[Any]) -> "ClusterShards":
        nothing = ClusterShards(cluster, places, [None] * len(places))
        return nothing.map_each([partial(_constant, value) for value in values])

    def map(self, change: Callable[[Any], Any]) -> "ClusterShards":
        return self._extended([self._sent(change)] * len(self.places))

    def map_each(self, changes: Sequence[Callable[[Any], Any]]) -> "ClusterShards":
        return self._extended(list(map(_pickled, changes)))

    def reduce(self, look: Callable[[Any], Result], merge: Callable[[list[Result]], Result]) -> Result:
        """`look` is sent once, and the answers are merged in a tree, in the same order every time."""
        submit, sent, merging = self.cluster.submit, self._sent(look), _pickled(merge)
        homes = [place.address for place in self.places]
        level = [
            submit(worker.answer, future, sent, place.threads, on=place.address)
            for future, place in zip(self.futures, self.places, strict=True)
        ]
        while len(level) > 1:
            firsts = range(0, len(level), _MERGED_AT_ONCE)
            level = [
                submit(worker.combine, merging, *level[at : at + _MERGED_AT_ONCE], on=homes[at])
                for at in firsts
            ]
            homes = homes[::_MERGED_AT_ONCE]
        reply = _reply(self.cluster, level[0])
        self._settle(reply.places)
        result: Result = reply.value
        return result

    def _sent(self, function: Callable[[Any], Any]) -> Any:
        return self.cluster.submit(worker.hold, _pickled(function), on=self.places[0].address)

    def _extended(self, steps: Sequence[Any]) -> "ClusterShards":
        listed = zip(self.futures, steps, self.places, strict=True)
        return replace(
            self, futures=[self.cluster.submit(worker.extend, x, y, on=at.address) for x, y, at in listed]
        )

    def _settle(self, answered: Sequence[tuple[str, bool]]) -> None:
        """A shard that was made again on another worker stays there. Dask would soon drop a mere copy."""
        for number, (address, is_copy) in enumerate(answered):
            self.places[number].address = address
            if is_copy:
                self.futures[number] = self.cluster.submit(worker.extend, self.futures[number], on=address)


def in_turn(cluster: Cluster, prepare: Callable[[], Any], jobs: Iterable[Callable[[], Any]]) -> Iterator[Any]:
    """Each job's result, with one job under way on each worker. A worker calls `prepare` before its job."""
    places, pending = cluster.workers(), deque[Any]()
    shard = worker.Shard((_pickled(partial(_called, prepare)),))
    sent = map(_pickled, map(partial(partial, _called), jobs))
    for (address, threads), job in zip(cycle(places.items()), sent):
        pending.append(cluster.submit(worker.answer, shard, job, threads, on=address))
        del job
        if len(pending) == len(places):
            yield _reply(cluster, pending.popleft()).value
    while pending:
        yield _reply(cluster, pending.popleft()).value


def _reply(cluster: Cluster, future: Any) -> worker.Reply:
    reply: worker.Reply = cluster.result(future)
    for is_warning, message in reply.messages:
        (warn if is_warning else notice)(message)
    if reply.error:
        raise reply.error
    return reply


def _called(job: Callable[[], Result], _: Any) -> Result:
    return job()


def _constant(value: Result, _: None) -> Result:
    return value


def _pickled(function: Callable[..., Any]) -> bytes:
    import cloudpickle

    return bytes(cloudpickle.dumps(function))

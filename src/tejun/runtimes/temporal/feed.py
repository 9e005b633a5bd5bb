"""A run's events on their way from its workflows to whoever follows it.

They travel in compressed blocks, numbered within the workflow that emitted them. A parent takes over a
finished child's blocks unopened, and a follower who has watched that child live skips what it has seen.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from tejun.engine.events import Event
from tejun.tasks.masking.secrets import Secrets

from .wire import PART_BYTES, compress, decompress, dumps, pack_failure, unpack_failure

Block = tuple[str, int, int, str]
"""The workflow's id, the numbers of the first event and of the one after the last, and the events."""

_BLOCK_BYTES = 64_000
_PLAIN_FIELDS = ("kind", "time", "step", "path", "parent", "attempt", "status")


class Feed:
    def __init__(self, origin: str, secrets: Secrets, job_format: int) -> None:
        self._format = job_format
        self._origin = origin
        self._secrets = secrets
        self._blocks: list[Block] = []
        self._open: list[list[Any]] = []
        self._open_bytes = self._count = 0

    def add(self, event: Event) -> None:
        failure = pack_failure(event.failure, self._secrets, self._format)
        fields = [*(getattr(event, name) for name in _PLAIN_FIELDS), failure, dict(event.data)]
        self._open.append(fields)
        self._count += 1
        self._open_bytes += len(dumps(fields))
        if self._open_bytes >= _BLOCK_BYTES:
            self.extend(())

    def extend(self, blocks: Iterable[Block]) -> None:
        self._blocks += [*self._open_block(), *blocks]
        self._open, self._open_bytes = [], 0

    def whole(self) -> list[Block]:
        return [*self._blocks, *self._open_block()]

    def page(self, start: int) -> dict[str, Any]:
        """As many blocks from `start` on as one answer holds, and where to ask from next."""
        end, size = start, 0
        while end < len(self._blocks) and size < PART_BYTES:
            size += len(self._blocks[end][-1])
            end += 1
        more = end < len(self._blocks)
        return {"blocks": self._blocks[start:end] + ([] if more else self._open_block()), "next": end, "more": more}

    def _open_block(self) -> list[Block]:
        return [(self._origin, self._count - len(self._open), self._count, compress(self._open))] if self._open else []


def unseen(blocks: Iterable[Block], seen: dict[str, int], run_id: str) -> Iterator[tuple[str, int, Event]]:
    """The events beyond the counts in `seen`, which is kept up to date, each with its workflow and number."""
    for origin, first, end, events in blocks:
        if (start := seen.get(origin, 0)) < end:
            seen[origin] = end
            for number, (*fields, failure, data) in enumerate(decompress(events), first):
                if number >= start:
                    plain = dict(zip(_PLAIN_FIELDS, fields, strict=True))
                    yield origin, number, Event(**plain, run_id=run_id, failure=unpack_failure(failure), data=data)

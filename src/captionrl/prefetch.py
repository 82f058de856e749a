"""Overlaps reading with computing."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def prefetch(load: Callable[[Key], Value], keys: Iterable[Key], workers: int = 1, ahead: int = 2) -> Iterator[Value]:
    """Like `map`, in order, with at most `ahead` results waiting. Threads suffice: reads and decoders free the GIL."""
    with ThreadPoolExecutor(workers) as pool:
        waiting: deque[Future[Value]] = deque()
        for key in keys:
            waiting.append(pool.submit(load, key))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

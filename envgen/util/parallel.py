"""Fetch ahead of need, in threads that never delay Ctrl-C."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

PARALLEL = 12
K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Prefetcher(Generic[K, V]):
    """Compute `work(key)` once per key. A failure is raised only to those who ask for the result."""

    def __init__(self, work: Callable[[K], V], width: int = PARALLEL) -> None:
        self._work = work
        self._futures: dict[K, Future[V]] = {}
        self._guard = threading.Lock()
        self._slots = threading.Semaphore(width)

    def start(self, key: K) -> Future[V]:
        with self._guard:
            if key not in self._futures:
                self._futures[key] = Future()
                # An executor's threads are joined at exit, which would wait out every time-out.
                threading.Thread(target=self._run, args=(key,), daemon=True).start()
            return self._futures[key]

    def get(self, key: K) -> V:
        return self.start(key).result()

    def cancel(self) -> None:
        """Drop the work that has not begun."""
        with self._guard:
            for future in self._futures.values():
                future.cancel()

    def _run(self, key: K) -> None:
        future = self._futures[key]
        with self._slots:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._work(key))
                except BaseException as error:
                    future.set_exception(error)

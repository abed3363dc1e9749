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
        self._waiting: dict[K, Future[V]] = {}  # in the order of asking
        self._guard = threading.Lock()
        self._spare_threads = width

    def start(self, key: K) -> Future[V]:
        with self._guard:
            if key not in self._futures:
                self._futures[key] = self._waiting[key] = Future()
                if self._spare_threads:
                    self._spare_threads -= 1
                    # An executor's threads are joined at exit, which would wait out every time-out.
                    threading.Thread(target=self._serve, daemon=True).start()
            return self._futures[key]

    def get(self, key: K) -> V:
        """Give the result. Work that has not begun is done here, ahead of the queue."""
        with self._guard:
            is_mine = key not in self._futures or self._waiting.pop(key, None) is not None
            if key not in self._futures:
                self._futures[key] = Future()
            future = self._futures[key]
        if is_mine:
            self._run(key, future)
        return future.result()

    def cancel(self) -> None:
        """Drop the work that has not begun."""
        with self._guard:
            for future in self._waiting.values():
                future.cancel()
            self._waiting.clear()

    def _serve(self) -> None:
        while True:
            with self._guard:
                if not self._waiting:
                    self._spare_threads += 1
                    return
                key = next(iter(self._waiting))
                future = self._waiting.pop(key)
            self._run(key, future)

    def _run(self, key: K, future: Future[V]) -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(self._work(key))
            except BaseException as error:
                future.set_exception(error)

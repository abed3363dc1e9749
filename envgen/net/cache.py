"""A cache of small values on disk. Losing it, or any part of it, costs time and nothing else."""

import hashlib
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from envgen.util import progress
from envgen.util.files import replacing
from envgen.util.paths import CacheUnwritable, cache_dir

T = TypeVar("T")


class Cache(Generic[T]):
    """Each entry is a checksum and MessagePack, so a damaged one reads as absent and is fetched again."""

    def __init__(self, kind: str, shape: type[T]) -> None:
        self._folder = cache_dir() / kind
        self._decoder = msgspec.msgpack.Decoder(shape)

    def get(self, key: str, max_age: float | None = None) -> T | None:
        """Give the stored value, or None if it is absent, damaged or over `max_age` seconds old."""
        path = self._path(key)
        try:
            # Machines that share a home folder disagree about the time, so a date may lie ahead.
            if max_age is not None and abs(time.time() - path.stat().st_mtime) >= max_age:
                return None
            data = memoryview(path.read_bytes())
            return self._decoder.decode(data[4:]) if data[:4] == _checksum(data[4:]) else None
        except (OSError, msgspec.DecodeError):
            return None

    def put(self, key: str, value: T) -> None:
        """A full or read-only home folder must not stop the work."""
        data = msgspec.msgpack.encode(value)
        try:
            with suppress(OSError), replacing(self._path(key)) as file:
                file.write(_checksum(data) + data)
        except CacheUnwritable as error:
            _warn_once(f"{error.message} {error.hint}")

    def _path(self, key: str) -> Path:
        return self._folder / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32]


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)


_warn_once = cache(progress.warn)

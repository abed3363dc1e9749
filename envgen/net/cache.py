"""A cache of small JSON values on disk. Losing it costs time and nothing else."""

import hashlib
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from envgen.util.files import replacing
from envgen.util.paths import cache_dir


class Cache:
    def __init__(self, kind: str) -> None:
        self._folder = cache_dir() / kind

    def get(self, key: str, max_age: float | None = None) -> Any:
        """Give the stored value, or None if it is absent, damaged or over `max_age` seconds old."""
        path = self._path(key)
        try:
            if max_age is not None and time.time() - path.stat().st_mtime > max_age:
                return None
            return json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None

    def put(self, key: str, value: object) -> None:
        # A full or read-only home folder must not stop the work.
        with suppress(OSError), replacing(self._path(key)) as file:
            file.write(json.dumps(value).encode())

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.json"

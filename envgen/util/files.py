"""Hash, replace and unpack files."""

import hashlib
import os
import tarfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_member(archive: Path, name: str) -> bytes:
    """Take one file out of a tar archive whose hash has been checked."""
    with tarfile.open(archive) as package:
        member = package.extractfile(name)
        return member.read() if member else b""


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write to a draft that then takes the file's place, so that no reader meets half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}-{threading.get_ident()}")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():  # such as /dev/stdout
        path.write_bytes(text.encode())
        return
    with replacing(path.resolve()) as file:
        file.write(text.encode())

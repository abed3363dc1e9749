"""The one way in which a file of `matrices/` becomes a typed, frozen value."""

from pathlib import Path
from typing import TypeVar

import msgspec
import rtoml

from envgen.errors import InputError
from envgen.model.rows import DataFile

T = TypeVar("T")


class DataError(InputError):
    def __init__(self, path: Path, problem: object) -> None:
        super().__init__(f"{path}: {problem}.", "Mend the file, or install envgen again.")


def load(path: Path, kind: type[T]) -> T:
    try:
        if path.suffix == ".json":
            return msgspec.json.decode(path.read_bytes(), type=kind)
        return msgspec.convert(rtoml.loads(path.read_text("utf-8-sig")), kind)
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise DataError(path, error) from None


def load_table(path: Path, key: str, kind: type[T]) -> T:
    """Load a file that holds one table."""
    table: T = getattr(load(path, msgspec.defstruct(key, [(key, kind)], bases=(DataFile,), frozen=True)), key)
    return table

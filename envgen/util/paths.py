"""Where envgen's own data and its cache lie."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from envgen.errors import ExternalError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the data inside the package; a checkout keeps it at the top level.
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

MATRICES = _DATA / "matrices"
TEMPLATES = _DATA / "templates"

_UNWRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST, errno.ENOENT)


def cache_dir() -> Path:
    if chosen := os.environ.get("ENVGEN_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("envgen", appauthor=False)


def kept_file(filename: str) -> Path:
    """Give where the install scripts keep a download, and look for it before they fetch it."""
    return cache_dir() / "install" / "files" / filename


class CacheUnwritable(ExternalError):
    pass


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """If `path` lies in the cache and cannot be written, say how to move the cache."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNWRITABLE or not path.is_relative_to(cache_dir()):
            raise
        raise CacheUnwritable(
            f"Cannot write to the cache in {cache_dir()}: {error.strerror}.",
            "Set ENVGEN_CACHE_DIR to a folder that you can write to.",
        ) from None

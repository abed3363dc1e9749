"""Where envgen's own data and its cache lie."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the data inside the package; a checkout keeps it at the top level.
_DATA = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

MATRICES = _DATA / "matrices"
TEMPLATES = _DATA / "templates"


def cache_dir() -> Path:
    if chosen := os.environ.get("ENVGEN_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("envgen", appauthor=False)

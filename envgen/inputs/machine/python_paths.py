"""Ask an interpreter where its packages are. None of them is imported."""

import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from envgen.errors import InputError

TIMEOUT_SECONDS = 60
# It must run on Python 2.7, and must not import anything from the current folder.
_LIST_PATHS = (
    "import sys; sys.path[:] = [p for p in sys.path if p]; import json; "
    "print(json.dumps(['%d.%d' % sys.version_info[:2], sys.prefix, sys.path]))"
)
_INTERPRETER = "Name the interpreter, as in --python /opt/conda/envs/train/bin/python."


def ask_python(executable: str) -> tuple[str, Path, list[Path]]:
    """Give its version, its prefix and its folders of packages."""
    program = shutil.which(Path(executable).expanduser())
    if program is None:
        raise InputError(f"{executable} is not a program.", _INTERPRETER)
    try:
        done = subprocess.run(
            [program, "-B", "-c", _LIST_PATHS],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIMEOUT_SECONDS,
        )
        version, prefix, paths = json.loads(done.stdout.splitlines()[-1])
        sites = [Path(path).resolve() for path in paths if path.endswith("-packages") and Path(path).is_dir()]
        return str(version), Path(prefix).resolve(), list(dict.fromkeys(sites))
    except (OSError, subprocess.TimeoutExpired, ValueError, TypeError, AttributeError, IndexError):
        raise InputError(f"{executable} did not answer as Python does.", _INTERPRETER) from None


def listed_packages(sites: Sequence[Path]) -> dict[str, str]:
    folders = (folder.stem.split("-") for site in sites for folder in sorted(site.glob("*-*.*-info")))
    return {name: version for name, version, *_ in reversed(list(folders))}

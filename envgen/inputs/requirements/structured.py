"""Tell a structured file's kind by its content, and read it: TOML, JSON, conda-lock.yml or a setup file."""

import json
import re
import tomllib
from pathlib import PurePosixPath

from envgen.errors import InputError
from envgen.inputs.requirements import other_locks
from envgen.inputs.requirements.leftovers import as_export
from envgen.inputs.requirements.line import MAX_REQUIREMENTS, python_requirement, too_many_requirements
from envgen.inputs.requirements.listings import read_listing_json
from envgen.inputs.requirements.package_file import MALFORMED, PackageFile, Packaging
from envgen.inputs.requirements.pyproject import read_pipfile, read_pipfile_lock, read_pyproject
from envgen.inputs.requirements.setup_files import read_setup_cfg, read_setup_py

_KINDS = (
    "Give a requirements.txt, environment.yml, pyproject.toml, setup.py, Pipfile, the lock of uv, Poetry, "
    "Pipenv or conda-lock, or the output of `conda list` or `pip list`."
)
_TOML_TABLE = re.compile(r"(?m)^[ \t]*\[\[? *(project|tool|build-system|packages?|source|requires)\b[^\n]*\]")


def read_structured(file: PackageFile, subdir: str) -> bool:
    """Fill in `file.package`, or give False if the file is none of these kinds."""
    name, text = PurePosixPath(file.path).name.lower(), file.text
    try:
        if name.endswith(".py"):
            read_setup_py(file)
        elif name.endswith(".cfg"):
            read_setup_cfg(file)
        elif re.match(r"\s*(\{|\[\s*[{\]])", text):
            _read_json(file)
        elif name.endswith(".toml") or _TOML_TABLE.search(text):
            _read_toml(file)
        elif re.search(r"(?m)^package:", text) and re.search(r"(?m)^metadata:", text):
            other_locks.read_conda_lock(file, subdir)
            _mark_as_lock(file)
        else:
            return False
    except MALFORMED as error:
        raise InputError(
            f"{file.path} cannot be read: {_reason(error)}.", "Check that the file is whole."
        ) from None
    _finish(file)
    return True


def _read_json(file: PackageFile) -> None:
    data = json.loads(file.text)
    if "packages" in data and "_meta" not in data:  # mamba wraps its list
        data = list(data["packages"])
    if isinstance(data, list):
        if len(data) > MAX_REQUIREMENTS:
            raise too_many_requirements(file.path)
        file.package.requirements.extend(read_listing_json(data, file.path))
    elif "_meta" in data:
        read_pipfile_lock(file)
        _mark_as_lock(file)
    else:
        raise _unknown(file)


def _read_toml(file: PackageFile) -> None:
    data = tomllib.loads(file.text)
    if "lock-version" in data:
        other_locks.read_pylock(file, data)
    elif "content-hash" in data.get("metadata", {}):
        project = Packaging()
        for path, text in file.read_near("pyproject.toml").items():
            read_pyproject(PackageFile(path, text, project, file.environment))
        other_locks.read_poetry_lock(file, data, project)
    elif "version" in data and "requires-python" in data:
        other_locks.read_uv_lock(file, data)
    elif "packages" in data or "dev-packages" in data:
        return read_pipfile(file)
    elif data.keys() & {"project", "tool", "build-system"} and "dependencies" not in data:
        return read_pyproject(file)
    else:
        raise _unknown(file)
    return _mark_as_lock(file)


def _mark_as_lock(file: PackageFile) -> None:
    file.package.requirements = as_export(file.package.requirements)


def _finish(file: PackageFile) -> None:
    """Add the Python, and name what the file states and a lock does not take."""
    package, found = file.package, file.package.requirements
    if not (found.items or found.problems or found.notes or package.files):
        why = (
            "only running it would tell its dependencies"
            if not package.complete
            else "it lists no dependencies"
        )
        raise InputError(
            f"{file.path} is of no use to -r: {why}.", "Name the file that lists them, or use --project."
        )
    if not package.complete:
        found.notes.append(
            f"Only running {file.path} would tell all its requirements. Add the rest with --with."
        )
    if package.python:
        found.items.append(python_requirement(*package.python))
    lists = {"extras": list(package.extras), "groups": list(dict.fromkeys(package.groups))}
    if unused := [f"the {kind} {', '.join(names)}" for kind, names in lists.items() if names]:
        found.notes.append(
            f"{file.path}: {' and '.join(unused)} are left out. Add what you need with --with."
        )


def _unknown(file: PackageFile) -> InputError:
    return InputError(f"{file.path} is not a kind of file that -r reads.", _KINDS)


def _reason(error: Exception) -> str:
    """Say what is wrong without quoting the file, which may hold a password."""
    if isinstance(error, RecursionError | MemoryError):
        return "it is nested too deeply"
    if isinstance(error, tomllib.TOMLDecodeError | json.JSONDecodeError):
        return f"it is not valid {'JSON' if isinstance(error, json.JSONDecodeError) else 'TOML'}: {error}"
    if type(error) is ValueError and str(error).startswith("it"):
        return str(error)
    return (
        f"it lacks the key {error}" if isinstance(error, KeyError) else "a value is not of the expected kind"
    )

"""Read GPU code and CUDA versions out of binaries and packages, without running any of them."""

from dataclasses import replace
from pathlib import Path

from envgen.errors import InputError
from envgen.inputs.binaries.inspection import ACCEPTED, Inspection, inspect_file
from envgen.inputs.binaries.prefix import inspect_folder, owner_of


def inspect_path(path: Path | str) -> Inspection:
    """Inspect a binary, a wheel, a conda package or a folder."""
    path = Path(path)
    if path.is_dir():
        return inspect_folder(path)
    if path.is_file():
        inspection = inspect_file(path)
        return replace(inspection, description=owner_of(path) or inspection.description)
    raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}.", ACCEPTED)

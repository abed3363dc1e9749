"""Check an environment, and give the record of that run."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from envgen.catalog import Catalog
from envgen.errors import ExternalError, InputError
from envgen.formats.manifest import Choice, read_manifest
from envgen.formats.record import Check, Record, read_record
from envgen.inputs.flags import parse_target
from envgen.inputs.machine.python_paths import ask_python, listed_packages
from envgen.model import Product, canonical
from envgen.model.rows import Backend
from envgen.outputs.check_script import check_script_for, render_check
from envgen.util import progress
from envgen.verify.install import install, python_in, run_quietly


def verify_folder(folder: Path, prefix: Path | None, require_gpu: bool, catalog: Catalog) -> Record:
    manifest = read_manifest(folder)
    folder, choice = folder if folder.is_dir() else folder.parent, manifest.choice
    prefix = (prefix or folder / "env").absolute()
    install(folder, prefix, catalog.platform_of(manifest.lock.platform))
    python = python_in(prefix)
    # The check is rendered afresh, so that an edited copy cannot vouch for the lock.
    record = _run_check(python, check_script_for(manifest, catalog), require_gpu)
    if record.lock_digest == manifest.lock.digest:
        lock = Check(name="lock", result="pass", detail="the environment is exactly the lock")
    else:
        detail = (
            "the environment differs from the lock in envgen.toml; its files were edited, or packages added"
        )
        lock = Check(name="lock", result="fail", detail=detail)
    return record.model_copy(update={"checks": (*record.checks, lock, _dependencies(python, choice))})


def verify_python(executable: str, framework: str | None, require_gpu: bool, catalog: Catalog) -> Record:
    """Check an environment that envgen did not install. Its record names no lock."""
    packages = set(map(canonical, listed_packages(ask_python(executable)[2])))
    backend: Backend = (
        "directml"
        if any(name.endswith("-directml") and catalog.framework_of(name) for name in packages)
        else "cuda"
    )
    script = render_check(_framework_among(packages, framework, executable, catalog), backend, None)
    return _run_check([str(shutil.which(Path(executable).expanduser()))], script, require_gpu)


def _framework_among(packages: set[str], named: str | None, executable: str, catalog: Catalog) -> Product:
    if named:
        return parse_target(named, catalog).product
    present = sorted({one.name for one in map(catalog.framework_of, packages) if one})
    if len(present) != 1:
        held = " and ".join(present) or "no framework that envgen knows"
        raise InputError(f"The environment of {executable} holds {held}.", "Name one with --framework.")
    return catalog.products[present[0]]


def _run_check(python: Sequence[str], script: str, require_gpu: bool) -> Record:
    progress.step("Running the check")
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        path, written = Path(scratch, "check_gpu.py"), Path(scratch, "record.json")
        path.write_text(script, "utf-8")
        for flags in ([], ["--cpu"]):
            done = run_quietly([*python, str(path), "--record", str(written), *flags])
            if not written.exists():
                raise ExternalError(
                    f"The check did not start:\n{done.stderr[-2000:]}", "Install the environment again."
                )
            record = read_record(written)
            if record.gpu or require_gpu:
                break
            written.unlink()
    return record


def _dependencies(python: Sequence[str], choice: Choice) -> Check:
    """Run `pip check`, less its complaints about what the build stands in for or leaves out."""
    excused = {*choice.provides, *map(canonicalize_name, choice.omitted)}
    unmet = [
        match[0]
        for match in re.finditer(
            r"(?m)^\S+ \S+ (?:requires|has requirement) ([\w.-]+).*$",
            run_quietly([*python, "-m", "pip", "check"]).stdout,
        )
        if canonicalize_name(match[1]) not in excused
    ]
    if unmet:
        return Check(name="dependencies", result="fail", detail=" ".join(unmet))
    return Check(name="dependencies", result="pass", detail="every package's requirements are met")

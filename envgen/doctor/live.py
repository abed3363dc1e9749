"""Examine an environment from outside. Its interpreter tells its paths; no package is imported."""

import os
import re
from functools import partial
from pathlib import Path

from envgen.catalog import Catalog
from envgen.compat.identify import identify
from envgen.doctor.diagnosis import LiveEnvironment
from envgen.doctor.log.facts import Fact
from envgen.errors import EnvgenError
from envgen.inputs.binaries.inspection import Inspection
from envgen.inputs.binaries.installed import installed_packages
from envgen.inputs.binaries.prefix import inspect_folder
from envgen.inputs.machine.nvidia_smi import local_gpus
from envgen.inputs.machine.python_paths import ask_python, listed_packages
from envgen.model import Build
from envgen.model.versions import base

_CUDA_PACKAGE = re.compile(r"nvidia-|cuda|(lib)?cu(blas|dnn)|libtorch|libtensorflow")
_ESSENTIAL = re.compile(r"(lib)?(cudart|cublas|cudnn)(64_\d+\.dll|\.so\.[\d.]+)")


def examine(executable: str, catalog: Catalog) -> LiveEnvironment:
    python, prefix, sites = ask_python(executable)
    roots = [prefix] if (prefix / "conda-meta").is_dir() else []
    roots += [site for site in sites if not any(site.is_relative_to(root) for root in roots)]
    inspections = {root: inspect_folder(root, partial(_is_wanted, catalog)) for root in roots}
    builds: dict[str, Build] = {}
    absent: dict[str, tuple[str, ...]] = {}
    for inspection in inspections.values():
        for package in installed_packages(inspection, catalog).values():
            build = identify(package, catalog)[0].build
            if build.product.kind == "framework" and build.product.name not in builds:
                builds[build.product.name] = build
                absent[build.product.name] = _absent(build, prefix, inspections)
    facts = [Fact("python", python, "measured"), Fact("os", _system(), "measured"), *_machine(catalog)]
    for build in sorted(builds.values(), key=lambda build: build.backend == "cpu"):
        # The framework of an error in the report still comes first.
        facts.append(Fact("framework", build.product.name, "measured"))
        known = {"version": base(build.version), "cuda": build.cuda, "cudnn": build.cudnn}
        facts += [
            Fact(name, value, "measured", of=build.product.name) for name, value in known.items() if value
        ]
    listing = "\n".join(map("==".join, listed_packages(sites).items()))
    return LiveEnvironment(listing, tuple(facts), builds, absent)


def _is_wanted(catalog: Catalog, package: str | None) -> bool:
    return bool(package and (catalog.framework_of(package) or _CUDA_PACKAGE.match(package)))


def _system() -> str:
    return "windows" if os.name == "nt" else "wsl" if Path("/usr/lib/wsl/lib").is_dir() else "linux"


def _machine(catalog: Catalog) -> list[Fact]:
    try:
        gpus, driver = local_gpus(catalog.gpus)
    except EnvgenError:  # as on a login node; the diagnosis then asks for --gpu
        return []
    return [*(Fact("gpu", gpu.name, "measured") for gpu in gpus), Fact("driver", driver, "measured")]


def _absent(build: Build, prefix: Path, inspections: dict[Path, Inspection]) -> tuple[str, ...]:
    """List the CUDA libraries that a build names, and that are nowhere that a loader might look."""
    needs = {
        name for library in build.libraries for name in library.needs if _ESSENTIAL.fullmatch(name.lower())
    }
    folders = {
        (root / binary.path).parent for root, found in inspections.items() for binary in found.binaries
    }
    folders |= {prefix / "lib", prefix / "Library" / "bin"}
    searched = os.environ.get(build.platform.library_path, "")
    folders |= {Path(folder) for folder in searched.split(os.pathsep) if folder}
    cache = Path("/etc/ld.so.cache")
    system = cache.read_bytes() if needs and cache.is_file() else b""
    return tuple(
        name
        for name in sorted(needs)
        if f"{name}\0".encode() not in system
        and not any(os.access(folder / name, os.F_OK) for folder in folders)
    )

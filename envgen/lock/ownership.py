"""One owner per package: set aside the requirements that the build or the Python decides."""

import re
from dataclasses import replace

from envgen.catalog.package_facts import PackageFacts
from envgen.formats.lockfile import Lock
from envgen.model import Build, Requirement, Requirements, Source, pip_requirement

INSTALL_TOOLS = ("pip", "setuptools", "wheel")  # always from conda
_INSTALLERS = ("pip", "wheel")  # their versions do not matter to the user's code


def without_owned(requirements: Requirements, build: Build, facts: PackageFacts) -> Requirements:
    """Drop what is not the user's to pin. Pins on the framework and on Python were met by the choice."""
    owned = {*build.provides, *_INSTALLERS}
    kept, set_aside = replace(requirements, items=[], notes=list(requirements.notes)), set()
    for one in requirements.items:
        if one.ecosystem == "checkout":
            kept.items.append(one)
        elif one.ecosystem == "conda":
            if facts.belongs_to("cuda_conda", one.name) and (one.exported or not _is_tool(one.name)):
                set_aside.add(one.name)
            elif not {one.name, facts.pypi_name(one.name)} & {*owned, "python"}:
                kept.items.append(one)
        elif reason := facts.never.get(one.name):
            kept.notes.append(f"{one.source}: {one.name} is left out, since {reason}.")
        elif one.specifier and facts.belongs_to("cuda_pip", one.name):
            set_aside.add(one.name)
        elif one.name not in owned:
            kept.items.append(_without_variant(one, build))
    if set_aside:
        runtime = f"CUDA {build.cuda}" if build.cuda else "no CUDA"
        kept.notes.append(
            f"The build uses {runtime}, so these lines were set aside: {', '.join(sorted(set_aside))}."
        )
    return kept


def with_one_provider(
    lock: Lock, requirements: Requirements, facts: PackageFacts
) -> tuple[Lock, Requirements]:
    """Packages ask for different builds of OpenCV, which would overwrite each other."""
    locked, named = [file.name for file in lock.pip], {one.name for one in requirements.pip}
    kept = {}
    for name in locked:
        rivals = [rival for rival in facts.rivals_of(name) if rival in locked]
        kept[name] = min(rivals, key=lambda rival: ("contrib" not in rival, rival not in named))
    pip = []
    for file in (file for file in lock.pip if kept[file.name] == file.name):
        dependencies = sorted({kept.get(one, one) for one in file.dependencies} - {file.name})
        pip.append(file.model_copy(update={"dependencies": tuple(dependencies)}))
    omitted = [
        (name, f"{keeper} supplies the same module.") for name, keeper in kept.items() if name != keeper
    ]
    return lock.model_copy(update={"pip": tuple(pip)}), replace(
        requirements, omitted=[*requirements.omitted, *omitted]
    )


def _without_variant(requirement: Requirement, build: Build) -> Requirement:
    """A companion's `+cu117` or `+cpu` follows the build, whatever the user's file says."""
    plain = re.sub(r"\+(cu\d+|cpu)\b", "", requirement.specifier)
    if plain != requirement.specifier and any(
        pip_requirement(one, Source()).name == requirement.name for one in build.companions
    ):
        return requirement._replace(specifier=plain, hashes=frozenset())
    return requirement


def _is_tool(name: str) -> bool:
    """Compilers and headers add to the build's CUDA libraries; they do not replace them."""
    return "nvcc" in name or name.endswith("-dev") or name in ("cuda-cccl", "cuda-python")

"""Decide, for each dependency of an environment.yml, whether conda or pip supplies it."""

from dataclasses import replace

from envgen.catalog.package_facts import PackageFacts
from envgen.lock.conda.channel import CondaChannel, CondaRecord, dependency_names, is_python_package, name_of
from envgen.lock.pip.finder import parse_version
from envgen.model import Problem, Requirement, Requirements, raise_problems, specifier_set
from envgen.net.index import Index
from envgen.util.parallel import Prefetcher


def place(
    requirements: Requirements, channel: CondaChannel, index: Index, facts: PackageFacts
) -> Requirements:
    """Keep with conda what conda-forge has; move other Python packages to pip.

    An export names every library of one machine, in builds that conda-forge may never have had. Its
    Python packages keep their versions through pip, and libraries come with whatever needs them.
    """
    listed = [
        requirement
        for requirement in requirements.conda
        if not (requirement.exported and facts.belongs_to("plumbing", requirement.name))
    ]
    records = {requirement.name: channel.records(requirement.name) for requirement in listed}
    needed = {name for found in records.values() for record in found for name in dependency_names(record)}
    on_pypi: Prefetcher[Requirement, bool] = Prefetcher(
        lambda requirement: _index_has(index, requirement, facts)
    )
    for requirement in listed:
        if requirement.exported and is_python_package(records[requirement.name]):
            on_pypi.start(requirement)

    placed = replace(requirements.edited(remove=requirements.conda), problems=[])
    moved, dropped, subdir = [], [], channel.platform.subdir
    for requirement in listed:
        is_library = bool(records[requirement.name]) and not is_python_package(records[requirement.name])
        on_conda = bool(channel.records(requirement.name, requirement.specifier))
        if requirement.name == "setuptools" or (
            not requirement.exported and (on_conda or (requirement.gives_way and records[requirement.name]))
        ):
            placed.items.append(requirement.softened() if requirement.exported else requirement)
        elif not (is_library or requirement.native) and on_pypi.get(requirement):
            moved.append(requirement)
        elif not (requirement.exported or requirement.strength == "optional"):
            advice = f"is not on conda-forge for {subdir}, nor on PyPI. Loosen its version or remove it."
            placed.problems.append(Problem(requirement.source, str(requirement), advice))
        elif records[requirement.name] and not (
            is_library and (requirement.name in needed or requirement.name.startswith("lib"))
        ):
            placed.items.append(requirement.softened())
        else:
            dropped.append(requirement.name)
    raise_problems(placed.problems)
    if dropped:
        placed.notes.append(
            "Left out, as low-level libraries, or packages that conda-forge lacks and pip cannot replace: "
            f"{', '.join(dropped)}."
        )
    return moved_to_pip(placed, moved, "their conda builds belong to another channel or machine", facts)


def moved_to_pip(
    requirements: Requirements, moving: list[Requirement], reason: str, facts: PackageFacts
) -> Requirements:
    as_pip = []
    for one in moving:
        moved = Requirement(facts.pypi_name(one.name), _pip_specifier(one), one.source)
        as_pip.append(moved.softened() if one.gives_way else moved)
    note = f"Taken from PyPI, since {reason}: {', '.join(one.name for one in moving)}."
    return requirements.edited(moving, as_pip, note) if moving else requirements


def reaching(
    requirements: list[Requirement], solution: list[CondaRecord], unwanted: set[str]
) -> list[Requirement]:
    """Give the requirements that depend, however indirectly, on one of the `unwanted` packages."""
    tainted = set(unwanted)
    while more := {name_of(record) for record in solution if dependency_names(record) & tainted} - tainted:
        tainted |= more
    return [requirement for requirement in requirements if requirement.name in tainted]


def _pip_specifier(requirement: Requirement) -> str:
    # OpenCV's wheels add a build number to the library's version.
    specifier = requirement.pip_specifier
    is_exact_opencv = (
        "opencv" in requirement.name and specifier.startswith("==") and specifier.count(".") == 2
    )
    return f"{specifier}.*" if is_exact_opencv and "*" not in specifier else specifier


def _index_has(index: Index, requirement: Requirement, facts: PackageFacts) -> bool:
    name = facts.pypi_name(requirement.name)
    if (
        name.startswith("-")
        or "|" in requirement.specifier
        or not parse_version(requirement.specifier.lstrip("=<>!~").split(",")[0].rstrip(".*") or "0")
    ):
        return False
    specifier = specifier_set(_pip_specifier(requirement))
    versions = (parse_version(file.version_text(name) or "") for file in index.files(name))
    return any(
        version and (requirement.gives_way or specifier.contains(version, prereleases=True))
        for version in versions
    )

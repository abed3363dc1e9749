"""Read pyproject.toml (PEP 621, Poetry, uv's sources), Pipfile and Pipfile.lock."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

from envgen.inputs.requirements.line import problem
from envgen.inputs.requirements.package_file import PackageFile
from envgen.inputs.requirements.table_entries import all_of, alternatives_of, location_of, pip_line
from envgen.model import Requirement, Requirements, canonical

Table = Mapping[str, Any]
_NOT_IN_A_PIPFILE_GROUP = ("packages", "requires", "source", "scripts", "pipenv")


def read_pyproject(file: PackageFile) -> None:
    data, package = tomllib.loads(file.text), file.package
    project, tool = data.get("project", {}), data.get("tool", {})
    file.state(project.get("name"), project.get("requires-python"))
    file.require(project.get("dependencies", []))
    for name, lines in project.get("optional-dependencies", {}).items():
        file.require(lines, file.extra(name))
    file.require(data.get("build-system", {}).get("requires", []), package.build)
    listed = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    package.files += [listed] if isinstance(listed, str) else listed
    hooks = tool.get("hatch", {}).get("metadata", {}).get("hooks", {})
    package.files += hooks.get("requirements_txt", {}).get("files", [])
    package.groups += [*data.get("dependency-groups", {}), *tool.get("pdm", {}).get("dev-dependencies", {})]
    _read_poetry(file, tool.get("poetry", {}), enriches="dependencies" in project)
    _read_uv(file, tool.get("uv", {}))
    _add_indexes(file, tool.get("pdm", {}).get("source", []))
    for other in ("pixi", "conda-lock"):
        if "dependencies" in tool.get(other, {}):
            file.note(f"[tool.{other}", f"[tool.{other}] is not read. Export it as an environment.yml.")


def read_pipfile(file: PackageFile) -> None:
    data = tomllib.loads(file.text)
    _read_pipenv(file, data.get("packages", {}), data.get("requires", {}), data.get("source", []))
    file.package.groups += [name for name in data if name not in _NOT_IN_A_PIPFILE_GROUP and data[name]]


def read_pipfile_lock(file: PackageFile) -> None:
    data = json.loads(file.text)
    _read_pipenv(file, data["default"], data["_meta"].get("requires", {}), data["_meta"].get("sources", []))
    file.package.groups += [name for name in data if name not in ("default", "_meta") and data[name]]


def _read_pipenv(file: PackageFile, packages: Table, requires: Table, sources: list[Table]) -> None:
    for key in ("python_full_version", "python_version"):
        if key in requires:
            _state_python(file, str(requires[key]), key)
    for name, value in packages.items():
        file.package.requirements.extend(_entries(file, name, value))
    # Pipenv also fills in a variable that has no braces.
    _add_indexes(file, [{"url": re.sub(r"\$(\w+)", r"${\1}", source["url"])} for source in sources])


def _read_poetry(file: PackageFile, poetry: Table, enriches: bool) -> None:
    """With `enriches`, [project] lists the dependencies, and this table only adds to what they say."""
    file.state(poetry.get("name"), None)
    package, groups = file.package, poetry.get("group", {})
    listed = {**poetry.get("dependencies", {}), **groups.get("main", {}).get("dependencies", {})}
    for name, value in listed.items():
        if name.lower() == "python":
            _state_python(file, str(value), name)
            continue
        found = _entries(file, name, value)
        extras = [
            file.extra(extra)
            for extra, names in poetry.get("extras", {}).items()
            if canonical(name) in map(canonical, names)
        ]
        if enriches:
            _enrich(file, canonical(name), found)
        elif not any(entry.get("optional") for entry in _as_tables(value)):
            package.requirements.extend(found)
        else:
            for extra in extras or [file.extra("optional")]:
                extra.extend(found)
    package.groups += [name for name in groups if name != "main"] + ["dev"] * bool(
        poetry.get("dev-dependencies")
    )
    _add_indexes(file, poetry.get("source", []))


def _enrich(file: PackageFile, name: str, found: Requirements) -> None:
    is_used = False
    for wanted in (file.package.requirements, *file.package.extras.values()):
        if plain := [one for one in wanted.pip if one.name == name]:
            is_used = True
            if any(one.url for one in found.items):
                wanted.items = [one for one in wanted.items if one not in plain]
            wanted.extend(found)
    if not is_used:
        file.note(name, f"{name} is left out, as Poetry leaves it: [project] does not list it.")


def _read_uv(file: PackageFile, uv: Table) -> None:
    package = file.package
    sources = {canonical(name): _as_tables(value) for name, value in uv.get("sources", {}).items()}
    if members := [name for name, places in sources.items() if any(one.get("workspace") for one in places)]:
        folders = _workspace_folders(file, uv.get("workspace", {}).get("members", []))
        sources |= {name: [{"path": folders[name], "editable": True}] for name in members if name in folders}
    overrides = Requirements()
    file.require(uv.get("override-dependencies", []), overrides)
    overridden = {one.name for one in overrides.items}
    for wanted in (package.requirements, *package.extras.values()):
        plain, wanted.items = wanted.items, []
        for one in plain:
            for own in [other for other in overrides.items if other.name == one.name] or [one]:
                wanted.extend(_from_sources(file, own, sources.get(one.name, [])))
    limits = Requirements()
    file.require(uv.get("constraint-dependencies", []), limits)
    limits.extend(overrides)
    limits.items = [one._replace(strength="limit") for one in limits.pip if not one.url]
    package.requirements.extend(limits)
    if overridden:
        names = ", ".join(sorted(overridden))
        file.note(
            "override-dependencies", f"the overrides of {names} cannot overrule what a package requires."
        )
    package.groups += ["dev"] * bool(uv.get("dev-dependencies"))
    # An explicit index serves only the packages that name it.
    named = {source.get("index") for one in package.requirements.pip for source in sources.get(one.name, [])}
    indexes = [one for one in uv.get("index", []) if not one.get("explicit") or one.get("name") in named]
    indexes += [{"url": url} for url in (*uv.get("extra-index-url", []), uv.get("index-url")) if url]
    _add_indexes(file, [*indexes, *({"url": url, "format": "flat"} for url in uv.get("find-links", []))])


def _workspace_folders(file: PackageFile, patterns: list[str]) -> dict[str, str]:
    folders = {canonical(file.package.name or ""): "."}
    for pattern in patterns:
        for path, text in file.read_near(f"{pattern}/pyproject.toml").items():
            name = tomllib.loads(text).get("project", {}).get("name", "")
            folders[canonical(name)] = path.rpartition("/")[0] or "."
    return folders


def _from_sources(file: PackageFile, one: Requirement, sources: list[Table]) -> Requirements:
    """Give the requirement from each place that uv names for it, and from an index where none applies."""
    found, elsewhere = Requirements(), []
    for source in sources:
        if source.get("workspace"):
            advice = "is a member of a uv workspace, and its folder was not found. Name uv.lock."
            return problem(one.source, one.name, advice)
        if location_of(source) and not source.keys() & {"extra", "group"}:
            elsewhere.append(source.get("marker", ""))
            entry = {**source, "extras": sorted(one.extras), "marker": all_of([one.marker, elsewhere[-1]])}
            found.extend(file.parse(pip_line(one.name, entry), one.source))
    if all(elsewhere):
        found.items.append(one)
    return found


def _entries(file: PackageFile, name: str, value: object) -> Requirements:
    found, source = Requirements(), file.source(name)
    for entry in _as_tables(value):
        version = str(entry.get("version", "*"))
        try:
            *others, specifier = alternatives_of(version)
            line = pip_line(name, entry, specifier)
        except ValueError:
            found.extend(
                problem(source, f"{name} = {version}", "has a version or a Python that cannot be read.")
            )
            continue
        found.extend(file.parse(" --hash=".join([line, *entry.get("hashes", [])]), source))
        if others:
            found.notes.append(f"{source}: of {version!r} for {name}, the last range is taken.")
    return found


def _as_tables(value: Any) -> list[Table]:
    def table(one: Any) -> Table:
        return one if isinstance(one, dict) else {"url" if "://" in str(one) else "version": one}

    return list(map(table, (value or [{}]) if isinstance(value, list) else [value]))


def _state_python(file: PackageFile, constraint: str, key: str) -> None:
    try:
        specifier = re.sub(r"^==(\d+(\.\d+)?)$", r"==\1.*", alternatives_of(constraint)[-1])
    except ValueError:
        file.note(key, f"{constraint[:40]!r} is not a range of Pythons, so it was not used.")
    else:
        file.package.python = file.package.python or ((specifier, file.source(key)) if specifier else None)


def _add_indexes(file: PackageFile, indexes: list[Table]) -> None:
    for option, url in _index_options(indexes):
        file.package.requirements.extend(file.parse(f'{option} "{url}"', file.source(url)))


def _index_options(indexes: list[Table]) -> Iterator[tuple[str, str]]:
    for index in indexes:
        if url := index.get("url"):  # Poetry names PyPI without one
            is_flat = index.get("format") == "flat" or index.get("type") == "find_links"
            yield "--find-links" if is_flat else "--extra-index-url", url

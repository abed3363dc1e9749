"""Read the locks of other tools: uv.lock, poetry.lock, pylock.toml and conda-lock.yml."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qs

import yaml
from packaging.markers import Marker

from envgen.inputs.requirements.environment_file import parse_yaml
from envgen.inputs.requirements.line import listed_release, parse_conda_line
from envgen.inputs.requirements.lock_graph import reached
from envgen.inputs.requirements.package_file import PackageFile, Packaging
from envgen.inputs.requirements.table_entries import all_of, alternatives_of, any_of, pip_line
from envgen.model import Source, canonical, specifier_set
from envgen.model.versions import numbers

Table = Mapping[str, Any]
Part = tuple[int, str]  # a package's place in the lock, and one of its extras or none


def read_uv_lock(file: PackageFile, data: Table) -> None:
    packages: list[Table] = data.get("package", [])
    places = _places_by_name(packages)

    def targets(dependencies: Sequence[Table]) -> Iterator[tuple[Part, str]]:
        for wanted in dependencies:
            for place in places[canonical(wanted["name"])]:
                if all(
                    packages[place].get(key) == wanted[key] for key in ("version", "source") if key in wanted
                ):
                    yield from (
                        ((place, extra), wanted.get("marker", "")) for extra in ("", *wanted.get("extra", []))
                    )

    def edges(part: Part) -> Iterator[tuple[Part, str]]:
        package, extra = packages[part[0]], part[1]
        return targets(
            package.get("optional-dependencies", {}).get(extra, [])
            if extra
            else package.get("dependencies", [])
        )

    own = [
        place for place, one in enumerate(packages) if "." in map(one["source"].get, ("editable", "virtual"))
    ]
    members = [place for name in data.get("manifest", {}).get("members", []) for place in places[name]]
    roots = [((place, ""), "") for place in own or members]
    # A script's lock has no project.
    roots += targets(
        [{**one, "extra": one.get("extras", [])} for one in data.get("manifest", {}).get("requirements", [])]
    )
    needed = {place: ways for (place, extra), ways in reached(roots, edges).items() if not extra}
    file.state(packages[own[0]]["name"] if own else None, data.get("requires-python"))
    sources = _sources(file, r"\[\[package\]\]", len(packages))
    for place in sorted(needed.keys() - set(own)):
        package = packages[place]
        if "virtual" not in package["source"]:  # which stands only for its dependencies
            forks = any_of(package.get("resolution-markers", [""]))
            files = [package.get("sdist", {}), *package.get("wheels", [])]
            entry = _uv_source(package["source"]) | {"marker": all_of([any_of(needed[place]), forks])}
            _pin(file, package, entry, [one.get("hash", "") for one in files], sources[place])
    _name_the_rest(file, [one for place, one in enumerate(packages) if place not in needed])


def _uv_source(source: Table) -> dict[str, Any]:
    if "git" in source:  # https://git.example/tool?subdirectory=python&tag=v1#COMMIT
        start, _, commit = source["git"].partition("#")
        url, _, query = start.partition("?")
        return {"git": url, "rev": commit, "subdirectory": parse_qs(query).get("subdirectory", [""])[0]}
    path = source.get("editable") or source.get("directory") or source.get("path")
    return {
        "path": path,
        "editable": "editable" in source,
        "url": source.get("url"),
        "index": source.get("registry"),
    }


def read_poetry_lock(file: PackageFile, data: Table, project: Packaging | None) -> None:
    """`project` is the pyproject.toml beside it. Before Poetry 2 only that tells what is needed where."""
    packages: list[Table] = data.get("package", [])
    if all("groups" in one for one in packages):
        markers = [one.get("markers", "") for one in packages]
        needed = {
            place: marker.get("main", "") if isinstance(marker, dict) else marker
            for place, marker in enumerate(markers)
            if "main" in packages[place]["groups"] and not packages[place].get("optional")
        }
    else:
        needed = _needed_by_poetry(file, packages, project)
    file.state(project and project.name, alternatives_of(data["metadata"].get("python-versions", "*"))[-1])
    sources, old_files = _sources(file, r"\[\[package\]\]", len(packages)), data["metadata"].get("files", {})
    for places in _places_by_name(packages).values():
        rivals = [place for place in places if place in needed]
        if len(rivals) > 1 and "groups" not in packages[rivals[0]]:
            _pin_range(
                file,
                [packages[place] for place in rivals],
                any_of(map(needed.__getitem__, rivals)),
                sources[rivals[0]],
            )
            continue
        for place in rivals:
            package = packages[place]
            hashes = [
                one.get("hash", "") for one in package.get("files") or old_files.get(package["name"], [])
            ]
            entry = _poetry_source(package.get("source", {})) | {"marker": needed[place]}
            _pin(file, package, entry | {"editable": package.get("develop")}, hashes, sources[place])
    _name_the_rest(file, [one for place, one in enumerate(packages) if place not in needed])


def _needed_by_poetry(file: PackageFile, packages: list[Table], project: Packaging | None) -> dict[int, str]:
    places = _places_by_name(packages)

    def parts(name: str, extras: Sequence[str], marker: str) -> Iterator[tuple[Part, str]]:
        # Which extra brings a dependency is told by the lists of extras.
        marker = re.sub(r"""extra\s*==\s*["'][^"']*["']""", 'os_name != ""', marker)
        marker = "" if re.fullmatch(r'(os_name != ""( or )?)+', marker) else marker
        yield from (
            ((place, canonical(extra)), marker)
            for place in places[canonical(name)]
            for extra in ("", *extras)
        )

    def edges(part: Part) -> Iterator[tuple[Part, str]]:
        package, extra = packages[part[0]], part[1]
        lists = {canonical(name): lines for name, lines in package.get("extras", {}).items()}
        of_extra = {canonical(re.split(r"[^\w.-]", line)[0]) for line in lists.get(extra, [])}
        for name, value in package.get("dependencies", {}).items():
            for entry in value if isinstance(value, list) else [value]:
                entry = entry if isinstance(entry, dict) else {}
                if canonical(name) in of_extra if extra else not entry.get("optional"):
                    yield from parts(name, entry.get("extras", []), entry.get("markers", ""))

    if project and project.requirements.items:
        roots = [
            root
            for one in project.requirements.items
            for root in parts(one.name, sorted(one.extras), one.marker)
        ]
    else:
        main = [
            place
            for place, one in enumerate(packages)
            if one.get("category", "main") == "main" and not one.get("optional")
        ]
        below = {target for place in main for (target, _), _ in edges((place, ""))}
        roots = [((place, ""), "") for place in main if place not in below]
        in_loops = set(main) - {place for place, _ in reached(roots, edges)}
        roots += [((place, ""), "") for place in sorted(in_loops)]
        file.package.requirements.notes.append(
            f"{file.path}: no pyproject.toml is beside it, so the development packages may be locked too."
        )
    return {place: any_of(ways) for (place, extra), ways in reached(roots, edges).items() if not extra}


def _poetry_source(source: Table) -> dict[str, Any]:
    if source.get("type") == "git":
        revision = source.get("resolved_reference") or source.get("reference")
        return {"git": source["url"], "rev": revision, "subdirectory": source.get("subdirectory")}
    return {"index" if source.get("type", "legacy") == "legacy" else "url": source.get("url")}


def _pin_range(file: PackageFile, rivals: list[Table], marker: str, source: Source) -> None:
    """An old lock does not say which of a package's versions is for which Python, so the solver decides."""
    name, versions = (
        rivals[0]["name"],
        sorted((one["version"].partition("+")[0] for one in rivals), key=numbers),
    )
    specifier = str(specifier_set(f">={versions[0]},<={versions[-1]}"))
    file.package.requirements.extend(file.parse(pip_line(name, {"marker": marker}, specifier), source))
    file.package.requirements.notes.append(
        f"{source}: {name} is locked more than once, so it is read as {specifier}."
    )


def read_pylock(file: PackageFile, data: Table) -> None:
    def decided(test: re.Match[str]) -> str:
        is_member = test[3] == "dependency_groups" and test[1] in data.get("default-groups", [])
        return 'os_name != ""' if is_member != bool(test[2]) else 'os_name == ""'

    packages: list[Table] = data.get("packages", [])
    file.state(None, data.get("requires-python") or _python_of_wheels(packages))
    file.package.groups += [
        name
        for name in (*data.get("extras", []), *data.get("dependency-groups", []))
        if name not in data.get("default-groups", [])
    ]
    for package, source in zip(packages, _sources(file, r"\[\[packages\]\]", len(packages)), strict=True):
        marker = re.sub(
            r"""["']([\w.-]+)["']\s+(not\s+)?in\s+(extras|dependency_groups)""",
            decided,
            package.get("marker", ""),
        )
        entry = {
            **package.get("directory", {}),
            **package.get("archive", {}),
            "index": package.get("index"),
            "marker": marker,
        }
        if vcs := package.get("vcs"):
            entry |= {
                vcs["type"]: vcs.get("url") or vcs["path"],
                "rev": vcs["commit-id"],
                "subdirectory": vcs.get("subdirectory"),
            }
        files = [package.get("archive", {}), package.get("sdist", {}), *package.get("wheels", [])]
        hashes = [f"{kind}:{digest}" for one in files for kind, digest in one.get("hashes", {}).items()]
        _pin(file, package, entry, hashes, source)


def _python_of_wheels(packages: Sequence[Table]) -> str | None:
    """`pip lock` states no Python, and lists the wheels of only the one that ran it."""
    names = (
        one.get("name") or one.get("url", "") for package in packages for one in package.get("wheels", [])
    )
    pythons = {found.groups() for name in names if (found := re.search(r"-cp(\d)(\d+)-cp", name))}
    return "=={}.{}.*".format(*pythons.pop()) if len(pythons) == 1 else None


def read_conda_lock(file: PackageFile, subdir: str) -> None:
    """Its files are one channel's builds for one Python, so only their names and versions carry over."""
    from conda_lock.lockfile.v1.models import Lockfile

    data = parse_yaml(file.text, file.path, lambda loader: yaml.load(file.text, loader))
    if (version := data.pop("version", None)) != "1":
        raise ValueError(f"it has version {version}, and conda-lock writes version 1")
    # The metadata says how the lock was made, and varies between releases of conda-lock.
    metadata = {"content_hash": {}, "channels": [], "platforms": data["metadata"]["platforms"], "sources": []}
    entries = [
        {"optional": False} | {key: value for key, value in one.items() if value not in ("null", "")}
        for one in data["package"]
    ]
    lock = Lockfile.model_validate({"metadata": metadata, "package": entries})
    found = file.package.requirements
    platforms = list(dict.fromkeys(one.platform for one in lock.package)) or [subdir]
    taken = subdir if subdir in platforms else platforms[0]
    if platforms != [subdir]:
        found.notes.append(
            f"{file.path}: the versions for {taken} are taken; it locks {', '.join(platforms)}."
        )
    for one, source in zip(lock.package, _sources(file, r"- name:", len(entries)), strict=True):
        if one.platform != taken:
            continue
        if one.category != "main":
            file.package.groups.append(one.category)
        elif one.manager == "conda":
            found.extend(parse_conda_line(f"{one.name}=={one.version}", source))
        elif one.source or one.url.startswith("git+"):
            found.extend(file.parse(f"{one.name} @ {one.source.url if one.source else one.url}", source))
        else:
            found.extend(listed_release(one.name, one.version, source))


def _pin(file: PackageFile, package: Table, entry: Table, hashes: list[str], source: Source) -> None:
    found = file.package.requirements
    line = pip_line(package["name"], {**entry, "marker": ""}, f"=={package.get('version')}")
    pinned = file.parse(line, source)
    digests = frozenset(one[7:] for one in hashes if one.startswith("sha256:"))
    marker = str(Marker(entry["marker"])) if entry["marker"] else ""
    pinned.items = [one._replace(marker=marker, hashes=digests) for one in pinned.items]
    found.extend(pinned)
    if (index := entry.get("index")) and not any(index == known.url for known in found.indexes):
        found.extend(
            file.parse(f'{"--extra-index-url" if "://" in index else "--find-links"} "{index}"', source)
        )


def _places_by_name(packages: Sequence[Table]) -> defaultdict[str, list[int]]:
    places = defaultdict(list)
    for place, package in enumerate(packages):
        places[canonical(package["name"])].append(place)
    return places


def _sources(file: PackageFile, start: str, count: int) -> list[Source]:
    """Give each package's line, from the lines that begin with `start`."""
    lines = [number for number, line in enumerate(file.text.split("\n"), 1) if re.match(rf"\s*{start}", line)]
    return [Source(file.path, line) for line in lines] if len(lines) == count else [Source(file.path)] * count


def _name_the_rest(file: PackageFile, packages: Sequence[Table]) -> None:
    used = {one.name for one in file.package.requirements.items}
    if names := sorted({canonical(one["name"]) for one in packages} - used):
        file.package.requirements.notes.append(
            f"{file.path}: left out, as only extras or development groups need them: {', '.join(names)}."
        )

"""Understand one line of a pip requirements file, or one conda dependency."""

import re
import unicodedata

from envgen.model import Problem, Requirement, Requirements, Source, canonical, pip_requirement
from envgen.net.addresses import filename_of
from envgen.util.quoting import redact

MAX_LINE = 200_000  # a requirement with a hash for every platform takes about 20,000
_MAX_REQUIREMENT = 2_000

_HASH = re.compile(r"\s--hash[=\s]\s*(\w+):([0-9a-fA-F]+)")
_NAMED_LOCATION = re.compile(r"(?P<name>[\w.-]+)\s*(?:\[[^\]]*\])?\s*@\s*(?P<location>\S+)")
_VCS = re.compile(r"(git|hg|svn|bzr)(\+\w+://|://|\+git@|@)", re.IGNORECASE)
_GIT = re.compile(
    r"git\+(?P<url>(?:https?|ssh|git)://(?:\w[^\s/@]*@)?\w[\w.:-]*/[\w./~%+-]+)(?:@(?P<revision>\w[\w./+-]*))?(?:#.*)?",
    re.ASCII,
)
_LOCAL = re.compile(r"\.{1,2}($|[/\\\[])|[/\\~]|[A-Za-z]:[/\\]|file:|[\w.-]+[/\\]")
_ARCHIVE = re.compile(r"(?P<name>[A-Za-z0-9][\w.-]*?)-(?P<version>\d[^-]*)(-.+\.whl|\.tar\.gz|\.zip)")
# `pip freeze` shows packages that conda installed by the folder in which conda built them.
_CONDA_BUILD_FOLDER = re.compile(r"file:.*(_\d{10,}/work|conda-bld|feedstock_root|/croot/)")
_CONDA_LISTING = re.compile(r"[\w.-]+=[\w.+!]+=[\w.]+")


def parse_pip_line(text: str, source: Source, editable: bool = False) -> Requirements:
    """Read a requirement, an address or a path. Options such as `-r` are the file reader's job."""
    hashes = frozenset(digest.lower() for kind, digest in _HASH.findall(text) if kind == "sha256")
    text = unicodedata.normalize("NFKC", _HASH.sub("", text)).strip()
    if len(text) > _MAX_REQUIREMENT or not text.replace("\t", " ").isprintable():
        return _problem(
            source, text, "is too long, or holds control characters. Write one requirement a line."
        )
    if _CONDA_LISTING.fullmatch(text):
        return parse_conda_line(text, source)
    named = _NAMED_LOCATION.match(text) if not _VCS.match(text) else None
    location = named["location"] if named else text
    if named and _CONDA_BUILD_FOLDER.match(location):
        return _frozen_conda_package(named["name"], location, source)
    if editable or _VCS.match(location) or _LOCAL.match(location) or re.fullmatch(r"[^:]+\.whl", text):
        egg = re.search(r"[#&]egg=([\w.-]+)", location)
        name = named["name"] if named else egg[1] if egg else None
        return Requirements(
            [Requirement(canonical(name or ""), "", source, "checkout", url=location, editable=editable)]
        )
    if re.match(r"https?://", text):
        archive = _ARCHIVE.fullmatch(filename_of(text.split()[0]))
        if not archive:
            return _problem(source, text, "does not name a wheel or an sdist. Write it as NAME @ URL.")
        text = f"{archive['name']} @ {text}"
    try:
        return Requirements([pip_requirement(text, source)._replace(hashes=hashes)])
    except (ValueError, RecursionError):
        return _problem(source, text, _advice(text))


def git_location(location: str) -> tuple[str, str, str] | None:
    """Split a git requirement that can be pinned into its address, revision and subdirectory."""
    # GitHub has closed the git:// protocol, and `git@host:path` is short for ssh.
    location = re.sub(r"^(git\+)?git://github\.com/", "git+https://github.com/", location)
    match = _GIT.fullmatch(re.sub(r"^git\+git@([\w.-]+):", r"git+ssh://git@\1/", location))
    folder = re.search(r"[#&]subdirectory=([\w./-]+)", location)
    return match and (match["url"], match["revision"] or "", folder[1].strip("/") if folder else "")


def parse_conda_line(text: str, source: Source, exported: bool = False) -> Requirements:
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    text = unicodedata.normalize("NFKC", text).strip()
    if text.endswith("=pypi_0"):
        name, _, version = text.removesuffix("=pypi_0").partition("=")
        return parse_pip_line(f"{name}=={version}", source)
    invalid = _problem(source, text, "is not a conda dependency. Write NAME or NAME=VERSION.")
    if len(text) > _MAX_REQUIREMENT or text.count("(") > 20:
        return invalid
    try:
        spec = MatchSpec(re.sub(r"\s*([=<>!~,]+)\s*", r"\1", text.rpartition("::")[2]))
        name = spec.name.normalized or ""
    except (InvalidMatchSpecError, ValueError):
        return invalid
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]*", name):
        return invalid
    # Build strings belong to one channel and one OS, so only the version carries over.
    version = "" if spec.version in (None, "*") else str(spec.version)
    exported = exported or bool(_CONDA_LISTING.fullmatch(text))
    return Requirements([Requirement(name, version, source, "conda", exported=exported)])


def _frozen_conda_package(name: str, location: str, source: Source) -> Requirements:
    if archive := _ARCHIVE.fullmatch(filename_of(location)):
        return parse_pip_line(f"{name}=={archive['version']}", source)
    requirements = parse_pip_line(name, source)
    requirements.notes.append(
        f"{source}: {name} is listed by conda's build folder, so its version is left open."
    )
    return requirements


def _advice(text: str) -> str:
    if re.fullmatch(r"[\w.-]+(\s*=\s*|\s+)v?\d[\w.*+]*", text):
        return "is not a requirement. Write {}=={}.".format(*re.split(r"[\s=]+", text))
    return "is not a requirement. Write NAME, NAME==VERSION or NAME>=VERSION."


def _problem(source: Source, text: str, advice: str) -> Requirements:
    return Requirements(problems=[Problem(source, redact(text[:_MAX_REQUIREMENT]), advice)])

"""Read a requirement that names its place: a file's address, a repository or a local path."""

import re
from pathlib import Path
from urllib.parse import unquote

from packaging.version import InvalidVersion, Version

from envgen.model import Requirement, Requirements, canonical
from envgen.net.addresses import filename_of, host_of
from envgen.util.credentials import Address

_NAMED = re.compile(r"(?P<name>[A-Za-z0-9][\w.-]*)\s*(?:\[(?P<extras>[^\]]*)\])?\s*@\s*(?P<location>\S.*)")
_VCS = re.compile(r"(git|hg|svn|bzr)(\+\w+://|://|\+git@|\+file:|\+lp:|@[\w.-]+:)", re.IGNORECASE)
_LOCAL = re.compile(
    r"\.{1,2}($|[/\\\[])|[/\\~]|[A-Za-z]:[/\\]|file:|[\w.-]+[/\\]|[^:@]+\.(whl|tar\.gz|zip)($|\[)"
)
_WEB = re.compile(r"https?://", re.IGNORECASE)
_ARCHIVE = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*?)-(?P<version>\d[^-]*)(-.+\.whl|\.tar\.gz|\.tar\.bz2|\.tgz|\.zip)"
)
# git+https://git.example/team/tool.git@v1.2#subdirectory=python
_GIT = re.compile(
    r"git\+(?P<url>(?:https?|ssh|git)://(?:\w[\w.-]*@)?\w[\w.:-]*/[\w./~%+-]+)"
    r"(?:@(?P<revision>\w[\w./+%-]*))?(?:#.*)?",
    re.ASCII,
)
# GitHub's .../tool/archive/refs/tags/v1.2.zip and .../tool/tarball/main; GitLab's .../-/archive/v1/x.zip
_SNAPSHOTS = (
    r"(https://github\.com/[\w.-]+/[\w.-]+)/archive/(?:refs/(?:heads|tags)/)?([\w./+-]+?)\.(?:zip|tar\.gz)",
    r"(https://github\.com/[\w.-]+/[\w.-]+)/(?:zipball|tarball)/([\w./+-]+)",
    r"(https://[\w./:-]+)/-/archive/([\w./+-]+)/[\w.+-]+\.(?:zip|tar\.gz|tar\.bz2|tar)",
)


def split_location(text: str, editable: bool) -> tuple[str, str, str] | None:
    """Give the name, the extras and the location, or None if `text` names a release on an index."""
    named = None if _VCS.match(text) else _NAMED.fullmatch(text)
    location = named["location"] if named else text
    if not (named or editable or _VCS.match(text) or _WEB.match(text) or _LOCAL.match(text)):
        return None
    egg = re.search(r"[#&]egg=([\w.-]+)(?:\[([^\]]*)\])?", location)
    trailing = re.search(r"\[([\w ,.-]*)\]$", location)
    name = named["name"] if named else egg[1] if egg else ""
    extras = (named and named["extras"]) or (egg and egg[2]) or (trailing and trailing[1]) or ""
    return name, extras, location[: trailing.start()].strip() if trailing else location


def located(plain: Requirement, location: Address) -> Requirements:
    """Complete a requirement with its location, and with the name and version that the location shows.

    Raises ValueError, with advice, if it is no location.
    """
    is_web, notes = bool(_WEB.match(location)), []
    if is_web and (repository := _repository_of_snapshot(location)):
        notes.append(f"{plain.source}: the archive {location} may change, so its commit is pinned instead.")
        location, is_web = repository, False
    is_remote = is_web or bool(_VCS.match(location))
    if is_remote and not re.fullmatch(r"[^/\s]+(/?/?[^\s/]\S*)", location):
        raise ValueError("is not one address. Write a space as %20, and one requirement a line.")
    if not (is_remote or plain.editable or _LOCAL.match(location)):
        raise ValueError("is not an http, https or git address, nor a path.")
    archive = None if _VCS.match(location) else _ARCHIVE.fullmatch(filename_of(location.replace("\\", "/")))
    spelling = plain.spelling or (archive["name"] if archive else "")
    if is_web and not spelling:
        raise ValueError("does not name a wheel or an sdist. Write it as NAME @ URL.")
    git = git_location(location)
    tag = re.fullmatch(r"v?(\d+\.\d\S*)", git[1]) if git else None
    found = plain._replace(
        name=canonical(spelling),
        spelling=spelling,
        specifier=_pin(archive["version"] if archive else tag[1] if tag else ""),
        ecosystem="pip" if is_web else "checkout",
        url=location,
        editable=plain.editable and not is_web,
    )
    return Requirements([found], notes=notes)


def git_location(location: str) -> tuple[Address, str, str] | None:
    """Split a git requirement that can be pinned into its address, revision and subdirectory."""
    address = Address(location)
    # GitHub has closed the git:// protocol, and `git@host:path` is short for ssh.
    text = re.sub(r"^(git\+)?git://github\.com/", "git+https://github.com/", address)
    text = re.sub(r"^git://", "git+git://", text)
    text = re.sub(r"^(?:git\+(?:ssh://)?)?git@([\w.-]+):(?!\d+/)", r"git+ssh://git@\1/", text)
    if not (match := _GIT.fullmatch(text)):
        return None
    url = address.respelled(match["url"])
    if paths := address.secret_path:
        url.secret_path = paths[0].removeprefix("git+"), paths[1].removeprefix("git+")
    folder = re.search(r"[#&]subdirectory=([\w./-]+)", text)
    return url, unquote(match["revision"] or ""), folder[1].strip("/") if folder else ""


def local_path(requirement: Requirement) -> Path | None:
    """Give the folder or file that a checkout names, or None if it names a repository.

    conda reads a relative path from the file's own folder and pip from the current one, so both are tried.
    """
    if requirement.ecosystem != "checkout" or _VCS.match(requirement.url):
        return None
    return path_from(requirement.url, Path(requirement.source.file).parent)


def path_from(location: str, folder: Path) -> Path:
    path = as_path(location)
    return next(filter(exists, (folder / path, path)), folder / path)


def as_path(location: str) -> Path:
    """Read a path of any system, or a `file:` address."""
    text = re.sub(r"#(egg|subdirectory|sha256)=.*", "", location.replace("\\", "/"))
    if text.startswith("file:"):
        text = unquote(re.sub(r"^file:(//(localhost)?(?=/)|//)?(/(?=[A-Za-z]:))?", "", text))
    return Path(re.sub(r"^~(?=/|$)", lambda _: Path.home().as_posix(), text).replace("\0", ""))


def exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):  # such as a name that is too long, or another user's home
        return False


def foreign_hosts(requirements: Requirements) -> list[str]:
    """Name the hosts from which a stranger's file has code fetched, which no index has vouched for."""
    notes = []
    for one in requirements.items:
        git = git_location(one.url) if one.url else None
        if git or _WEB.match(one.url):
            what = one.name or "a checkout"
            notes.append(f"{one.source}: {what} comes from {host_of(git[0] if git else one.url)}: {one.url}")
    return notes


def _repository_of_snapshot(url: Address) -> Address | None:
    start, mark, fragment = url.partition("#")
    found = next(filter(None, (re.fullmatch(pattern, start) for pattern in _SNAPSHOTS)), None)
    if not found or "sha256=" in fragment:
        return None
    return url.respelled(f"git+{found[1]}@{found[2]}{mark}{fragment}")


def _pin(version: str) -> str:
    try:
        return f"=={Version(version.replace('_', '-'))}"
    except InvalidVersion:
        return ""

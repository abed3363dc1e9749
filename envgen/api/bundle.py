"""Download every file of a folder's lock into its bundle/, for a machine with no network."""

import hashlib
import shutil
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from envgen.errors import ExternalError
from envgen.formats.lockfile import CondaFile, Installer, PipFile
from envgen.formats.manifest import read_manifest
from envgen.net.registries import Registries
from envgen.net.settings import Network
from envgen.util import progress
from envgen.util.files import read_member, sha256_of
from envgen.util.parallel import Prefetcher
from envgen.util.paths import cache_dir
from envgen.util.text import read_text

# The install scripts use a bundle once this file exists, so it is written last.
CHECKSUMS = "SHA256SUMS"
_AT_ONCE = 4


class BundleResult(NamedTuple):
    folder: Path
    files: tuple[str, ...]
    size: int


def bundle(folder: Path, network: Network) -> BundleResult:
    registries = Registries(network)
    lock = read_manifest(folder).lock
    target = (folder if folder.is_dir() else folder.parent) / "bundle"
    target.mkdir(exist_ok=True)
    earlier = _listed(target)
    wanted = (lock.installer.package, *lock.files)
    progress.step(f"Downloading {len(wanted)} files")
    downloads: Prefetcher[CondaFile | PipFile, None] = Prefetcher(
        lambda file: _obtain(file, target / file.filename, registries), _AT_ONCE
    )
    try:
        for number, download in enumerate([downloads.start(file) for file in wanted]):
            download.result()
            progress.step(f"{number + 1}/{len(wanted)} {wanted[number].filename}")
    finally:
        downloads.cancel()
    sums = {file.filename: file.sha256 for file in wanted} | _unpack(lock.installer, target)
    if lock.checkouts:
        from envgen.lock.checkouts.archiving import archive_checkouts

        sums |= archive_checkouts(lock.checkouts, target, registries)
    for name in earlier - set(sums):
        (target / name).unlink(missing_ok=True)
    (target / CHECKSUMS).write_bytes("".join(f"{sums[name]}  {name}\n" for name in sorted(sums)).encode())
    return BundleResult(target, tuple(sorted(sums)), sum((target / name).stat().st_size for name in sums))


def _listed(target: Path) -> set[str]:
    lines = read_text(target / CHECKSUMS).splitlines() if (target / CHECKSUMS).exists() else []
    return {name for line in lines if (name := line.partition("  ")[2]) and Path(name).name == name}


def _obtain(file: CondaFile | PipFile, path: Path, registries: Registries) -> None:
    for held in (path, cache_dir() / "install" / "files" / file.filename):
        if held.is_file() and sha256_of(held) == file.sha256:
            if held != path:
                shutil.copyfile(held, path)
            return
    if isinstance(file, CondaFile):
        url = file.url(registries.channel)
    else:
        url = file.url or registries.address_of(file.name, file.filename, file.sha256)
    registries.http.download(url, path, file.sha256)


def _unpack(installer: Installer, target: Path) -> dict[str, str]:
    """A bare machine may lack bzip2, and with no network cannot get it."""
    program = read_member(target / installer.package.filename, installer.executable)
    if hashlib.sha256(program).hexdigest() != installer.executable_sha256:
        raise ExternalError("micromamba does not have the locked sha256.", "Make the folder again.")
    name = PurePosixPath(installer.executable).name
    (target / name).write_bytes(program)
    return {name: installer.executable_sha256}

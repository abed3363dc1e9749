"""Archive a lock's checkouts for `envgen bundle`."""

import runpy
import tarfile
import tempfile
from pathlib import Path

from envgen.errors import ExternalError, InputError
from envgen.formats.lockfile import Checkout
from envgen.net.registries import Registries
from envgen.util import progress
from envgen.util.files import sha256_of
from envgen.util.paths import TEMPLATES

MAX_LOCAL_FILE = 16 * 2**20  # larger files in a project are data or weights


def archive_checkouts(
    checkouts: tuple[Checkout, ...], target: Path, registries: Registries
) -> dict[str, str]:
    """Write one archive for each, and give their names and digests."""
    # The folder's own installer decides how a commit is fetched and what its archive is called.
    installer = runpy.run_path(str(TEMPLATES / "install_checkouts.py.j2"))
    sums = {}
    for checkout in checkouts:
        path = target / installer["archive_name"](checkout.to_data())
        progress.step(f"Archiving {checkout.name}")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as draft:
            source = Path(checkout.path or f"{draft}/checkout")
            if checkout.path and not source.is_dir():
                raise InputError(f"The project's folder {source} is gone.", "Run `envgen make` again.")
            if checkout.url and not installer["fetch"](
                registries.http.mirrored(checkout.url), checkout.commit, source
            ):
                raise ExternalError(f"Cannot fetch {checkout.url}.", "Name a mirror with --mirror FROM=TO.")
            _write(source, path, is_local=bool(checkout.path))
        sums[path.name] = sha256_of(path)
    return sums


def _write(source: Path, path: Path, is_local: bool) -> None:
    def kept(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        file = source / entry.name
        is_generated = entry.isdir() and any(
            (file / mark).exists() for mark in ("envgen.toml", "conda-meta", "pyvenv.cfg")
        )
        # Hidden files of a working folder may hold secrets.
        is_private = is_local and (Path(entry.name).name.startswith(".") or entry.size > MAX_LOCAL_FILE)
        return None if is_generated or is_private or file == path.parent.resolve() else entry

    with tarfile.open(path, "w") as archive:
        for child in sorted(source.iterdir()):
            archive.add(child, child.name, filter=kept)

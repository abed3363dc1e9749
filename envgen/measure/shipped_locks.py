"""Solve the shipped locks, check that their files still exist, and file their records."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from envgen.catalog import Catalog
from envgen.catalog.loading import load
from envgen.errors import ExternalError, InputError
from envgen.formats.lockfile import Installer
from envgen.formats.record import read_record
from envgen.formats.shipped import DRIVER_STUB, Shipped, read_lock
from envgen.lock.conda.channel import CondaChannel, conda_file
from envgen.lock.solve import solve
from envgen.lock.task import LockTask
from envgen.model import Platform, Requirements, Stack
from envgen.model.rows import DataFile, Names
from envgen.net.registries import Registries
from envgen.report.ledger import shipped_ledger
from envgen.util import progress
from envgen.util.files import read_member, write_text


class ShippedStacks(DataFile, frozen=True):
    micromamba: str
    driver_stub: str
    stacks: dict[str, Names]  # the Pythons of each build


def regenerate(names: list[str], catalog: Catalog) -> None:
    """Solve the builds named, or all of stacks.toml. Only a lock that changes loses its evidence."""
    table, shipped, registries = (
        load(catalog.root / "stacks.toml", ShippedStacks),
        Shipped(catalog.root),
        Registries(),
    )
    if unknown := [name for name in names if name not in table.stacks]:
        raise InputError(f"stacks.toml does not list {', '.join(unknown)}.", "Add the build there first.")
    if not names:
        installers = {
            one.subdir: _installer(registries, one, table.micromamba).to_data()
            for one in catalog.platforms.values()
        }
        stubs = CondaChannel(registries, catalog.host("linux").platform).records(
            DRIVER_STUB, f"=={table.driver_stub}"
        )
        stub = conda_file(max(stubs, key=lambda record: record.build_number))
        _write(
            shipped.installers, installers | {DRIVER_STUB: stub.model_copy(update={"depends": ()}).to_data()}
        )
    written = set()
    for build in map(catalog.find_build, names or table.stacks):
        for python in table.stacks[build.id]:
            progress.step(f"{build.id}, Python {python}")
            written.add(path := shipped.lock_path(build, python))
            _write(
                path,
                solve(LockTask(Stack((build,), python), registries, catalog), Requirements()).lock.to_data(),
            )
    for path in () if names else set(shipped.locks.glob("*.json")) - written:
        path.unlink()


def missing_files(catalog: Catalog) -> list[str]:
    """List locked files that their registry no longer has. Vendors' files are not asked for."""
    registries = Registries()
    channels = {one.subdir: CondaChannel(registries, one) for one in catalog.platforms.values()}
    return [
        f"{path.stem}: {filename}"
        for path in sorted(Shipped(catalog.root).locks.glob("*.json"))
        for filename in _missing(path, registries, channels)
    ]


def _missing(path: Path, registries: Registries, channels: dict[str, CondaChannel]) -> Iterator[str]:
    lock = read_lock(path)
    for package in (lock.installer.package, *lock.conda):
        records = channels[lock.platform].records(package.name, f"=={package.version}")
        if not any(record.sha256 and record.sha256.hex() == package.sha256 for record in records):
            yield package.filename
    for file in lock.pip:
        if not file.url and not any(
            listed.sha256 == file.sha256 for listed in registries.index.files(file.name)
        ):
            yield file.filename


def _installer(registries: Registries, platform: Platform, version: str) -> Installer:
    records = CondaChannel(registries, platform).records("micromamba", f"=={version}")
    # Only a .tar.bz2 can be unpacked with what a bare machine has.
    archives = [record for record in records if record.file_name.endswith(".tar.bz2")]
    if not archives:
        raise ExternalError(
            f"conda-forge has no micromamba {version} archive for {platform.subdir}.", "Name another."
        )
    package = conda_file(max(archives, key=lambda record: record.build_number))
    executable = platform.micromamba
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, package.filename)
        registries.http.download(package.url(registries.channel), path, package.sha256)
        digest = hashlib.sha256(read_member(path, executable)).hexdigest()
    data = {"package": package.to_data(), "executable": executable, "executable_sha256": digest}
    return Installer.from_data(data, package.filename)


def _write(path: Path, data: object) -> None:
    write_text(path, json.dumps(data, indent=1, sort_keys=True) + "\n")


def file_record(path: Path, catalog: Catalog) -> Path:
    """Store it in place of any earlier run of the same lock on the same kind of device."""
    record, shipped = read_record(path), Shipped(catalog.root)
    lock = next((lock for lock in shipped_ledger(shipped).locks if lock.digest == record.lock_digest), None)
    if lock is None:
        raise InputError(f"{path} is not a record of a shipped lock.", "`envgen matrix` lists those.")
    if record.device == "gpu" and record.gpu is None:
        raise InputError(f"{path} says only that there was no GPU.", "Run the check on a machine with one.")
    device = f"sm{str(record.capability).replace('.', '')}" if record.gpu else "cpu"
    filed = shipped.evidence / f"{lock.build}-py{lock.python}-{device}.json"
    write_text(filed, record.text)
    return filed

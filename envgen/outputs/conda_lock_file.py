"""conda-lock.yml, through conda-lock's own models."""

from collections.abc import Mapping
from typing import Any

import yaml

from envgen.formats.lockfile import CondaFile, Lock, PipFile
from envgen.net.addresses import CHANNEL

_HEADER = "# Written by envgen. Install with `conda-lock install` or `micromamba create -f conda-lock.yml`.\n"


def conda_lock_text(lock: Lock, channel: str, addresses: Mapping[str, str]) -> str:
    """`addresses` gives the URL of each pip file, by package name."""
    from conda_lock.lockfile.v2prelim.models import HashModel, LockedDependency, Lockfile, LockMeta
    from conda_lock.models.channel import Channel

    def entry(file: CondaFile | PipFile, **own: Any) -> LockedDependency:
        return LockedDependency(
            name=file.name, version=file.version, platform=lock.platform, categories={"main"}, **own
        )

    conda_names, pip_names = {file.name for file in lock.conda}, {file.name for file in lock.pip}
    packages = []
    for file in lock.conda:
        specs = {
            name: spec
            for name, _, spec in (line.partition(" ") for line in file.depends)
            if name in conda_names
        }
        hashes = HashModel(md5=file.md5, sha256=file.sha256)
        packages.append(entry(file, manager="conda", url=file.url(channel), dependencies=specs, hash=hashes))
    for wheel in lock.pip:
        specs, url = {name: "*" for name in wheel.dependencies if name in pip_names}, addresses[wheel.name]
        packages.append(
            entry(wheel, manager="pip", url=url, dependencies=specs, hash=HashModel(sha256=wheel.sha256))
        )
    metadata = LockMeta(
        content_hash={lock.platform: lock.digest},
        channels=[Channel.from_string(CHANNEL)],
        platforms=[lock.platform],
        sources=["environment.yml"],
    )
    lockfile = Lockfile(package=packages, metadata=metadata)
    lockfile.alphasort_inplace()
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return _HEADER + yaml.dump(lockfile.to_v1().dict_for_output(), Dumper=dumper, sort_keys=False, width=1000)

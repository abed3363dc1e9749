"""What a user asks `make` for, as they wrote it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from envgen.errors import InputError
from envgen.util.quoting import quote, redact

DEFAULT_BASE = "debian:bookworm-slim"
OLD_GLIBC_BASE = "ubuntu:20.04"  # glibc 2.31
# [registry[:port]/]name[:tag][@digest], after the OCI distribution specification.
IMAGE_PATTERN = (
    r"^(?:[A-Za-z0-9][A-Za-z0-9.-]*(?::[0-9]+)?/)?[a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*"
    r"(?::[A-Za-z0-9_][A-Za-z0-9._-]{0,127})?(?:@sha256:[0-9a-f]{64})?$"
)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The flags of `envgen make` that decide what the folder holds."""

    gpus: Sequence[str] = ()
    framework: str | None = None
    python: str | None = None
    os: str = "linux"
    driver: str | None = None
    build: str | None = None
    requirements: Sequence[Path | str] = ()  # requirements.txt or environment.yml files
    packages: Sequence[str] = ()  # pip requirements
    project: Path | str | None = None  # a repository, whose needs are read from its files
    as_of: date | None = None
    base: str = DEFAULT_BASE
    pin_base: bool = False  # look up the digest of `base`
    jobs: bool = False  # also write files for Apptainer, Slurm and Kubernetes
    other_flags: Sequence[str] = field(default=(), compare=False)  # such as -o; only suggestions repeat them

    def __post_init__(self) -> None:
        for name in ("gpus", "requirements", "packages"):
            if isinstance(value := getattr(self, name), str | Path):
                object.__setattr__(self, name, (value,))
        if len(self.base) > 500 or not re.fullmatch(IMAGE_PATTERN, self.base):
            raise InputError(
                f"--base {self.base[:80]!r} is not an image name.",
                "Write it as NAME, NAME:TAG or NAME@sha256:DIGEST, such as ubuntu:24.04.",
            )

    def command(self) -> str:
        """Spell the request as a command. Every suggestion is printed here, so that none loses a flag."""
        options = [
            *(("--gpu", gpu) for gpu in self.gpus),
            ("--framework", self.framework),
            ("--os", self.os != "linux" and self.os),
            ("--driver", self.driver),
            ("--python", self.python),
            ("--build", self.build),
            *(("-r", Path(path).as_posix()) for path in self.requirements),
            *(("--with", package) for package in self.packages),
            ("--project", self.project and Path(self.project).as_posix()),
            ("--as-of", self.as_of and self.as_of.isoformat()),
            ("--base", self.base != DEFAULT_BASE and self.base),
        ]
        words = [word for flag, value in options if value for word in (flag, str(value))]
        words += [flag for flag, given in (("--pin-base", self.pin_base), ("--jobs", self.jobs)) if given]
        return " ".join(quote(redact(word)) for word in ("envgen", "make", *words, *self.other_flags))

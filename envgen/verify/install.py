"""Run a folder's install script, and commands in the environment that it made."""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from envgen.errors import ExternalError, InputError
from envgen.model import Platform
from envgen.util import progress
from envgen.util.quoting import redact

_LINES_KEPT = 25


def install(folder: Path, prefix: Path, platform: Platform) -> None:
    if sys.platform != platform.markers["sys_platform"]:
        system = platform.title + " or WSL" * platform.wsl
        raise InputError(f"{folder} is for {system}.", f"Run `envgen verify` on {system}.")
    script = folder.absolute() / platform.install_script
    if not script.is_file():
        raise InputError(f"{script} is missing.", f"Write it again with `envgen make --from {folder}`.")
    program, *options = platform.shell
    shell = [program, *(["-NoProfile"] if program == "powershell" else []), *options]
    progress.step(f"Installing into {prefix}")
    tail: deque[str] = deque(maxlen=_LINES_KEPT)
    with subprocess.Popen(
        [*shell, str(script), str(prefix)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                tail.append(redact(line.rstrip()))
                progress.detail(tail[-1].strip())
        except KeyboardInterrupt:
            process.terminate()  # the script cleans up after itself
            raise
    if process.returncode:
        raise ExternalError("\n  ".join([f"{script.name} failed:", *tail]), "It is safe to run again.")


def python_in(prefix: Path) -> list[str]:
    """Give the command that runs the environment's Python, activated."""
    return [str(prefix / ("run.bat" if os.name == "nt" else "run")), "python"]


def run_quietly(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")
    }
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", env=environment, check=False
    )

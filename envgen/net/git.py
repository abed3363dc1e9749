"""Read a git repository at one commit."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from datetime import date
from pathlib import Path

from envgen.errors import ExternalError
from envgen.net.registries import Registries
from envgen.util import progress
from envgen.util.paths import cache_dir
from envgen.util.quoting import redact
from envgen.util.text import decode

_TIMEOUT = 600


class Clone:
    """A bare clone in the cache, which fetches files' contents only when they are read."""

    def __init__(self, url: str, registries: Registries) -> None:
        if not shutil.which("git"):
            raise ExternalError(f"Pinning {redact(url)} needs git, which is not installed.", "Install git.")
        network, self._error = registries.network, ""
        settings = {
            "GIT_SSL_CAINFO": network.ca_bundle,
            "https_proxy": network.proxy,
            "GIT_TERMINAL_PROMPT": "0",
        }
        settings["GIT_NO_LAZY_FETCH"] = "1" if network.offline else None
        self._environment = os.environ | {name: value for name, value in settings.items() if value}
        address = registries.http.mirrored(url)
        self._folder = cache_dir() / "git-v1" / hashlib.sha256(address.encode()).hexdigest()[:32]
        if network.offline and self._folder.is_dir():
            return
        progress.step(f"Reading {redact(url)}")
        if network.offline or not self._update(address):
            raise ExternalError(
                f"Cannot read {redact(url)}: {redact(self._error) or 'it is not in the cache'}",
                "Check the address, or name a mirror with --mirror FROM=TO.",
            )

    def _update(self, address: str) -> bool:
        if self._folder.is_dir():
            return (
                self.git("fetch", "-q", "--force", "--tags", "origin", "refs/heads/*:refs/heads/*")
                is not None
            )
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder.parent, ignore_cleanup_errors=True) as draft:
            if (
                self._run("clone", "-q", "--bare", "--filter=blob:none", "--", address, f"{draft}/git")
                is None
            ):
                return False
            if not self._folder.is_dir():
                Path(draft, "git").rename(self._folder)
        return True

    def commit(self, revision: str, day: date | None) -> str:
        """A tag or a commit is taken as it is; a branch moves, so it is taken as it stood on `day`."""
        is_branch = not revision or self.git("show-ref", "--verify", f"refs/heads/{revision}")
        name, before = f"{revision or 'HEAD'}^{{commit}}", f"--before={day}T23:59:59Z"
        dated = day and is_branch and self.git("rev-list", "-1", "--first-parent", before, name)
        return (dated or self.git("rev-parse", "--verify", "--quiet", name) or "").strip()

    def git(self, *arguments: str) -> str | None:
        return self._run(f"--git-dir={self._folder}", *arguments)

    def _run(self, *arguments: str) -> str | None:
        try:
            done = subprocess.run(
                ["git", *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env=self._environment,
                timeout=_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            self._error = f"git gave no answer in {_TIMEOUT} seconds."
            return None
        self._error = " ".join(done.stderr.decode(errors="replace").split())[:300]
        return None if done.returncode else decode(done.stdout) or ""

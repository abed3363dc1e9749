"""Read a git repository at one commit."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from envgen.errors import ExternalError
from envgen.net.addresses import escaped_proxy, origin_of
from envgen.net.registries import Registries
from envgen.util import progress
from envgen.util.files import taking_turns
from envgen.util.paths import cache_dir, writing_to
from envgen.util.quoting import redact
from envgen.util.text import decode

_TIMEOUT = 600
# The login reaches git through the environment, so it shows in no process list and no file.
_HELPER = (
    '!f() {{ test "$1" != get || printf "username=%s\\npassword=%s\\n" "${0}_USER" "${0}_PASSWORD"; }}; f'
)


class Clone:
    """A bare clone in the cache, which fetches files' contents only when they are read."""

    def __init__(self, url: str, registries: Registries) -> None:
        self._url, self._offline, self._error = redact(url), registries.network.offline, ""
        if not shutil.which("git"):
            raise ExternalError(f"Pinning {self._url} needs git, which is not installed.", "Install git.")
        self._environment = os.environ | _git_environment([url], registries)
        self._address = registries.http.mirrored(url)
        self._folder = cache_dir() / "git-v1" / hashlib.sha256(self._address.encode()).hexdigest()[:32]
        self._is_new = False
        _remove_clones_with_passwords(self._folder.parent)
        if not self._offline:
            progress.step(f"Reading {self._url}")
            self._update()
        elif not self._folder.is_dir():
            raise self._failure("it is not in the cache")

    def commit(self, revision: str, day: date | None) -> str:
        """A tag or a commit is taken as it is; a branch moves, so it is taken as it stood on `day`."""
        is_branch = not revision or self._ask("show-ref", "--verify", f"refs/heads/{revision}")
        name, before = f"{revision or 'HEAD'}^{{commit}}", f"--before={day}T23:59:59Z"
        dated = day and is_branch and self._ask("rev-list", "-1", "--first-parent", before, name)
        if found := (dated or self._ask("rev-parse", "--verify", "--quiet", name) or "").strip():
            return found
        if self._may_be_damaged():
            self._update(afresh=True)
            return self.commit(revision, day)
        # A pull request's head, or a commit that no branch holds any more.
        is_fetchable = not self._offline and re.fullmatch(r"refs/[\w./-]+|[0-9a-f]{40}", revision)
        if is_fetchable and self._ask("fetch", "-q", "origin", revision) is not None:
            return (self._ask("rev-parse", "--verify", "--quiet", "FETCH_HEAD^{commit}") or "").strip()
        return ""

    def git(self, *arguments: str) -> str:
        """Run a command that should succeed. Taking a failure for an empty file would drop requirements."""
        if (answer := self._ask(*arguments)) is None and self._may_be_damaged():
            self._update(afresh=True)
            answer = self._ask(*arguments)
        if answer is None:
            raise self._failure(self._error)
        return answer

    def _may_be_damaged(self) -> bool:
        return not (self._is_new or self._offline)

    def _update(self, afresh: bool = False) -> None:
        with taking_turns(self._folder.with_suffix(".lock"), f"another envgen that reads {self._url}"):
            fetch = ("fetch", "-q", "--force", "--tags", "origin", "refs/heads/*:refs/heads/*")
            if not afresh and self._folder.is_dir() and self._ask(*fetch) is not None:
                return
            with (
                writing_to(self._folder),
                tempfile.TemporaryDirectory(dir=self._folder.parent, ignore_cleanup_errors=True) as draft,
            ):
                clone = ("clone", "-q", "--bare", "--filter=blob:none", "--", self._address, f"{draft}/new")
                if self._run(*clone) is None:
                    raise self._failure(self._error)
                if self._folder.exists():
                    self._folder.rename(Path(draft, "old"))
                Path(draft, "new").rename(self._folder)
            self._is_new = True

    def _failure(self, reason: str) -> ExternalError:
        hint = "Check the address and its login, or name a mirror with --mirror FROM=TO."
        return ExternalError(
            f"Cannot read {self._url}: {reason}",
            "Run the command without --offline." if self._offline else hint,
        )

    def _ask(self, *arguments: str) -> str | None:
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
            raise self._failure(f"git gave no answer in {_TIMEOUT} seconds.") from None
        said = redact(done.stderr.decode(errors="replace"))
        if paths := self._address.secret_path:
            said = said.replace(paths[1], paths[0])
        self._error = " ".join(said.split())[:300]
        return None if done.returncode else decode(done.stdout) or ""


@contextmanager
def git_settings_applied(urls: Iterable[str], registries: Registries) -> Iterator[None]:
    """Give the logins, proxy and CA bundle to the git commands that other code starts meanwhile."""
    settings = _git_environment(urls, registries)
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]
        os.environ.update(before)


def _git_environment(urls: Iterable[str], registries: Registries) -> dict[str, str]:
    network = registries.network
    # The first two make git give up on a server that drips.
    options = ["http.lowSpeedLimit=100", "http.lowSpeedTime=120"]
    variables = {"GIT_TERMINAL_PROMPT": "0"}
    for number, address in enumerate(map(registries.http.mirrored, urls)):
        if address.login:
            name, helper = f"GIT_LOGIN_{number}", f"credential.{origin_of(address)}.helper"
            variables[f"{name}_USER"], variables[f"{name}_PASSWORD"] = map(os.fsdecode, address.login)
            options += [f"{helper}=", f"{helper}={_HELPER.format(name)}"]  # the first shuts out other helpers
        if address.secret_path:
            options.append(f"url.{address.secret_path[1]}.insteadOf={address.secret_path[0]}")
    quoted = ["'" + option.replace("'", "'\\''") + "'" for option in options]
    variables["GIT_CONFIG_PARAMETERS"] = " ".join(
        [os.environ.get("GIT_CONFIG_PARAMETERS", ""), *quoted]
    ).strip()
    if network.ca_bundle:
        variables["GIT_SSL_CAINFO"] = network.ca_bundle
    if network.proxy:
        variables["https_proxy"] = escaped_proxy(network.proxy)
    if network.offline:
        variables |= {
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_ALLOW_PROTOCOL": "file",
        }  # older git knows only the second
    return variables


def _remove_clones_with_passwords(folder: Path) -> None:
    """Earlier releases cloned from addresses with the login in them, which git wrote down."""
    with suppress(OSError):
        for config in folder.glob("*/config"):
            if re.search(rb"url = https?://[^/\s]*@", config.read_bytes()):
                shutil.rmtree(config.parent, ignore_errors=True)

"""HTTP with mirrors, retries, short errors and no secrets in messages."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from envgen.errors import ExternalError
from envgen.net.addresses import host_of
from envgen.net.logins import Keyring
from envgen.util import progress
from envgen.util.credentials import Address
from envgen.util.files import sha256_of
from envgen.util.quoting import redact

if TYPE_CHECKING:
    from requests import Response

    from envgen.net.transport import Transport

MAX_BODY = 256 * 2**20
MAX_BODY_SECONDS = 600  # for a page; a package may take as long as it needs
MAX_WAIT = 120  # seconds of Retry-After, in all, for one address
_ATTEMPTS = 4
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_CHUNK = 2**16
LOGIN_HINT = "A login goes in ~/.netrc, or before the host in the address, as USER:PASSWORD@HOST."

T = TypeVar("T")


class Unreachable(ExternalError):
    """A server gave no usable answer for `url`."""

    def __init__(self, url: str, reason: str, hint: str | None = None) -> None:
        self.url = redact(url)
        self.reason = reason
        hint = hint or "Check the network, the proxy and the mirror settings, then run the command again."
        super().__init__(f"Cannot fetch {self.url}: {reason}.", hint)


class Refused(Unreachable):
    """The server answered with an error that trying again would not cure."""

    challenge = ""  # its WWW-Authenticate header


class NotFound(Refused):
    """The server answered that it has no such thing."""


class _Busy(Exception):
    def __init__(self, status: int, wait: float | None) -> None:
        self.reason, self.wait = f"the server answered {status}", wait


class Http:
    def __init__(
        self,
        offline: bool = False,
        ca_bundle: str | None = None,
        proxy: str | None = None,
        mirrors: Mapping[str, str] | None = None,
    ) -> None:
        self.offline = offline
        self.keyring = Keyring()
        self._ca_bundle = ca_bundle
        self._proxy = proxy
        self._mirrors = {prefix: Address(mirror) for prefix, mirror in (mirrors or {}).items()}
        for mirror in self._mirrors.values():
            self.keyring.remember(mirror, whole_server=True)
        self._resume_at: dict[str, float] = {}  # by host; a server that asks for a pause means every thread
        self._guard = threading.Lock()
        self._transport: Transport | None = None

    def remember_credentials(self, url: str) -> None:
        """Send the secrets of `url` with the later requests that they are for."""
        self.keyring.remember(Address(url))

    def mirrored(self, url: str) -> Address:
        """Give the address that is asked for `url`: a mirror's, or its own."""
        address = Address(url)
        for prefix, mirror in self._mirrors.items():
            if address.startswith(prefix):
                return mirror.respelled(mirror + address.removeprefix(prefix))
        return address

    def unmirrored(self, url: str) -> str:
        """Give the address that a mirror's copy stands for, which is what a lock holds."""
        for prefix, mirror in self._mirrors.items():
            if url.startswith(mirror):
                return prefix + url.removeprefix(mirror)
        return url

    def fetch(
        self, url: str, consume: Callable[["Response"], T], headers: Mapping[str, str] | None = None
    ) -> T:
        """Hand the streamed response to `consume`, starting again after a passing failure."""
        return self._retrying(url, consume, lambda: headers or {})

    def get(self, url: str, headers: Mapping[str, str] | None = None) -> bytes:
        return self.fetch(url, read_body, headers)

    def download(self, url: str, path: Path, sha256: str | None = None) -> str:
        """Save `url` as `path`, resuming a part left by an earlier try. Returns the file's sha256."""
        part = path.with_name(path.name + ".part")
        path.parent.mkdir(parents=True, exist_ok=True)

        def append(response: "Response") -> None:
            if response.status_code == 416:  # the part is whole already
                return
            chunks = response.iter_content(_CHUNK)
            first = next(chunks, b"")
            if response.status_code != 206 and re.match(rb"(?i)\W{0,64}<(!doctype|html|head|script)", first):
                reason = "the answer is a web page, such as a login page, and not the file"
                raise Unreachable(self.mirrored(url), reason, LOGIN_HINT)
            with part.open("ab" if response.status_code == 206 else "wb") as file:
                for chunk in chain([first], chunks):
                    file.write(chunk)
                    if file.tell() % 2**23 < len(chunk):
                        progress.detail(f"{path.name}, {file.tell() // 10**6} MB")

        def headers() -> dict[str, str]:
            resume = {"Range": f"bytes={part.stat().st_size}-"} if part.exists() else {}
            return {"Accept-Encoding": "identity", **resume}

        if sha256 is None:  # nothing could show that an old part belongs to today's file
            part.unlink(missing_ok=True)
        resumed = part.exists()
        self._retrying(url, append, headers)
        found = sha256_of(part)
        if sha256 not in (None, found):
            part.unlink()
            if resumed:
                return self.download(url, path, sha256)
            raise ExternalError(
                f"{redact(url)} has sha256 {found}, and {sha256} was expected.",
                "The file was discarded. Try again, or use another mirror.",
            )
        part.replace(path)
        return found

    def _retrying(
        self, url: str, consume: Callable[["Response"], T], headers: Callable[[], Mapping[str, str]]
    ) -> T:
        address = self.mirrored(url)
        if self.offline:
            raise Unreachable(address, "it is not in the cache", "Run the command without --offline.")
        from envgen.net.transport import TransportFailure

        if address == Address(url):  # a mirror's secrets are known already
            self.keyring.remember(address)
        host, tries, waited = host_of(address), 0, 0.0
        while True:
            time.sleep(max(0.25 * (2**tries - 1), self._resume_at.get(host, 0) - time.monotonic()))
            try:
                return self._once(address, consume, headers())
            except TransportFailure as failure:
                reason, hint, most = failure.reason, failure.hint, failure.tries or _ATTEMPTS
            except _Busy as busy:
                reason, hint, most = busy.reason, None, _ATTEMPTS
                if busy.wait:
                    waited += max(busy.wait, 1)
                    self._pause(address, busy.wait, waited)
                    continue
            if (tries := tries + 1) >= most:
                raise Unreachable(address, f"{reason} ({tries} tries)" if tries > 1 else reason, hint)

    def _pause(self, address: str, seconds: float, in_all: float) -> None:
        if in_all > MAX_WAIT:
            reason = f"the server is busy, and asks to be left alone for {seconds:.0f} seconds more"
            raise Unreachable(address, reason, "Run the command again after that, or use another mirror.")
        host, now = host_of(address), time.monotonic()
        if self._resume_at.get(host, 0) <= now:
            progress.step(f"Waiting {seconds:.0f} s, as {host} asks")
        self._resume_at[host] = max(self._resume_at.get(host, 0), now + seconds)

    def _once(self, address: str, consume: Callable[["Response"], T], headers: Mapping[str, str]) -> T:
        from envgen.net.transport import Transport, seconds_to_wait

        with self._guard:
            self._transport = self._transport or Transport(
                self._ca_bundle, self._proxy, self.keyring.login_for
            )
        with self._transport.opening(self.keyring.with_tokens(address), headers) as response:
            for step in (*response.history, response):
                step.url = self.keyring.concealed(step.url)
            status = response.status_code
            if status in _PASSING_STATUSES:
                raise _Busy(status, seconds_to_wait(response))
            if status in (404, 410):
                raise NotFound(address, f"the server answered {status}")
            if status >= 400 and not (status == 416 and "Range" in headers):
                refusal = Refused(address, f"the server answered {status}", LOGIN_HINT * (status == 401))
                refusal.challenge = response.headers.get("WWW-Authenticate", "")
                raise refusal
            return consume(response)


def read_body(response: "Response") -> bytes:
    body, deadline = bytearray(), time.monotonic() + MAX_BODY_SECONDS
    for chunk in response.iter_content(_CHUNK):
        body += chunk
        if len(body) > MAX_BODY:
            raise Unreachable(response.url, f"the answer is larger than {MAX_BODY // 2**20} MiB")
        if time.monotonic() > deadline:
            raise Unreachable(response.url, f"the answer takes more than {MAX_BODY_SECONDS // 60} minutes")
    return bytes(body)

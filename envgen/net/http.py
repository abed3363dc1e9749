"""HTTP with retries, short errors and no credentials in messages."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from envgen.errors import ExternalError
from envgen.util import progress
from envgen.util.files import sha256_of
from envgen.util.parallel import PARALLEL
from envgen.util.quoting import redact

MAX_BODY = 256 * 2**20
_ATTEMPTS = 4
_TIMEOUT = (10, 60)
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}
_CHUNK = 2**20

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


class _TryAgain(Exception):
    pass


class Http:
    def __init__(
        self,
        offline: bool = False,
        ca_bundle: str | None = None,
        proxy: str | None = None,
        mirrors: Mapping[str, str] | None = None,
    ) -> None:
        self.offline = offline
        self._ca_bundle = ca_bundle
        self._proxy = proxy
        self._mirrors = mirrors or {}
        self._credentials: dict[str, tuple[str, str]] = {}
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "envgen"
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=PARALLEL + 1))

    def remember_credentials(self, url: str) -> None:
        """Send the credentials in `url` with every request to the same server."""
        credentials = requests.utils.get_auth_from_url(url)
        if any(credentials):
            self._credentials[_origin(url)] = credentials

    def mirrored(self, url: str) -> str:
        prefix = next((prefix for prefix in self._mirrors if url.startswith(prefix)), None)
        return self._mirrors[prefix] + url.removeprefix(prefix) if prefix else url

    def unmirrored(self, url: str) -> str:
        """Give the address that a mirror's copy stands for, which is what a lock holds."""
        for prefix, mirror in self._mirrors.items():
            if url.startswith(redact(mirror)):
                return prefix + url.removeprefix(redact(mirror))
        return url

    def fetch(
        self, url: str, consume: Callable[[requests.Response], T], headers: Mapping[str, str] | None = None
    ) -> T:
        """Hand the streamed response to `consume`, starting again after a passing failure."""
        return self._retrying(url, lambda: self._once(url, consume, headers or {}))

    def get(self, url: str, headers: Mapping[str, str] | None = None) -> bytes:
        return self.fetch(url, read_body, headers)

    def download(self, url: str, path: Path, sha256: str | None = None) -> str:
        """Save `url` as `path`, resuming a part left by an earlier try. Returns the file's sha256."""
        part = path.with_name(path.name + ".part")
        path.parent.mkdir(parents=True, exist_ok=True)

        def append(response: requests.Response) -> None:
            if response.status_code == 416:  # the part is whole already
                return
            with part.open("ab" if response.status_code == 206 else "wb") as file:
                for chunk in response.iter_content(_CHUNK // 16):
                    file.write(chunk)
                    if file.tell() % (8 * _CHUNK) < len(chunk):
                        progress.detail(f"{path.name}, {file.tell() // 10**6} MB")

        def attempt() -> None:
            resume = {"Range": f"bytes={part.stat().st_size}-"} if part.exists() else {}
            self._once(url, append, {"Accept-Encoding": "identity", **resume})

        if sha256 is None:  # nothing could show that an old part belongs to today's file
            part.unlink(missing_ok=True)
        resumed = part.exists()
        self._retrying(url, attempt)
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

    def _retrying(self, url: str, attempt: Callable[[], T]) -> T:
        url = self.mirrored(url)
        if self.offline:
            raise Unreachable(url, "it is not in the cache", "Run the command without --offline.")
        for number in range(_ATTEMPTS):
            time.sleep(0.25 * (2**number - 1))
            try:
                return attempt()
            except requests.exceptions.SSLError:
                raise Unreachable(
                    url, "its TLS certificate was not accepted", "Set SSL_CERT_FILE to your site's CA bundle."
                ) from None
            except (requests.RequestException, urllib3.exceptions.HTTPError, _TryAgain) as error:
                if isinstance(error, ValueError):
                    raise Unreachable(url, "it is not an http or https address") from None
                reason = _describe(error)
        raise Unreachable(url, f"{reason} ({_ATTEMPTS} tries)")

    def _once(self, url: str, consume: Callable[[requests.Response], T], headers: Mapping[str, str]) -> T:
        url = self.mirrored(url)
        with self._session.get(
            url,
            headers=headers,
            stream=True,
            timeout=_TIMEOUT,
            # Any `auth` keeps requests from replacing the caller's header with a login from .netrc.
            auth=(lambda request: request)
            if "Authorization" in headers
            else self._credentials.get(_origin(url)),
            verify=self._ca_bundle,
            proxies={"http": self._proxy, "https": self._proxy} if self._proxy else None,
        ) as response:
            status = response.status_code
            if status in _PASSING_STATUSES:
                raise _TryAgain(f"the server answered {status}")
            if status in (404, 410):
                raise NotFound(url, f"the server answered {status}")
            if status >= 400 and not (status == 416 and "Range" in headers):
                refusal = Refused(url, f"the server answered {status}")
                refusal.challenge = response.headers.get("WWW-Authenticate", "")
                raise refusal
            return consume(response)


def read_body(response: requests.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_content(_CHUNK):
        body += chunk
        if len(body) > MAX_BODY:
            raise Unreachable(response.url, f"the answer is larger than {MAX_BODY // 2**20} MiB")
    return bytes(body)


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def _describe(error: Exception) -> str:
    if isinstance(error, _TryAgain):
        return str(error)
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy did not connect"
    if isinstance(error, requests.Timeout):
        return "it timed out"
    if "NameResolutionError" in str(error):
        return "the host name is not known"
    return "the connection failed"

"""One HTTP exchange through requests, which is slow to load and so is loaded only when one is needed."""

import http.client
import io
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter

from envgen.net.addresses import escaped_proxy, origin_of
from envgen.util.credentials import Login
from envgen.util.parallel import PARALLEL

TIMEOUT = (10, 60)  # seconds to connect, and of silence
# A server drips if it sends less than this in so many seconds. The worst real links are far faster.
DRIP_BYTES, DRIP_SECONDS = 8192, 30.0
_DRIP_READS = 3  # fewer are a pause, which TIMEOUT judges


class TransportFailure(Exception):
    """`tries` is how many in all are worth making, where that is fewer than usual."""

    def __init__(self, reason: str, hint: str | None = None, tries: int | None = None) -> None:
        self.reason, self.hint, self.tries = reason, hint, tries


class Transport(requests.Session):
    """Chooses the login and the proxy anew for each server that a redirect leads to."""

    def __init__(self, ca_bundle: str | None, proxy: str | None, login_for: Callable[[str], Login | None]):
        super().__init__()
        # requests would search the environment for each request, and send passwords as Latin-1.
        self.trust_env = False
        self.verify = ca_bundle or True
        self.headers["User-Agent"] = "envgen"
        self._login_for, self._proxy = login_for, proxy
        self._netrc_login, self._proxies_for = cache(_read_netrc), cache(self._choose_proxies)
        for scheme in ("http://", "https://"):
            self.mount(scheme, _PacedAdapter(pool_maxsize=2 * PARALLEL))

    @contextmanager
    def opening(self, url: str, headers: Mapping[str, str]) -> Iterator[requests.Response]:
        """Give the streamed response. A failure, also while it is read, becomes a TransportFailure."""
        try:
            try:
                login = None if "Authorization" in headers else self._login(url)
                proxies = self._proxies_for(origin_of(url))
                response = self.get(
                    url, headers=headers, stream=True, timeout=TIMEOUT, auth=login, proxies=dict(proxies)
                )
            except ValueError:
                raise TransportFailure("it is not an http or https address", tries=1) from None
            with response:
                yield response
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise _failure(error) from None

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        # This drops a login that is for another server.
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]
        if "Authorization" not in prepared_request.headers and (login := self._login(prepared_request.url)):
            prepared_request.prepare_auth(login)

    def rebuild_proxies(self, prepared_request: Any, proxies: Any) -> Any:
        chosen = self._proxies_for(origin_of(prepared_request.url))
        return super().rebuild_proxies(prepared_request, chosen)  # type: ignore[no-untyped-call]

    def _login(self, url: str) -> Any:
        return self._login_for(url) or self._netrc_login(origin_of(url))

    def _choose_proxies(self, origin: str) -> dict[str, str]:
        proxy = self._proxy or requests.utils.select_proxy(origin, requests.utils.get_environ_proxies(origin))
        return dict.fromkeys(("http", "https"), escaped_proxy(proxy, "latin-1")) if proxy else {}


def seconds_to_wait(response: requests.Response) -> float | None:
    """Read Retry-After, which holds seconds or a date."""
    try:
        return urllib3.Retry().parse_retry_after(response.headers["Retry-After"])
    except (KeyError, ValueError, OverflowError, urllib3.exceptions.InvalidHeader):
        return None


def _read_netrc(origin: str) -> Login | None:
    try:
        found = requests.utils.get_netrc_auth(origin)
    except UnicodeError:
        return None
    return Login(found[0].encode(), found[1].encode()) if found else None


def _failure(error: Exception) -> TransportFailure:
    if isinstance(error, requests.exceptions.SSLError):
        hint = "Set SSL_CERT_FILE to your site's CA bundle."
        return TransportFailure("its TLS certificate was not accepted", hint, tries=1)
    if isinstance(error, requests.TooManyRedirects):
        return TransportFailure("it redirects without end, as a login page may", tries=1)
    if isinstance(error, requests.exceptions.ProxyError):
        return TransportFailure("the proxy did not connect")
    if isinstance(error, requests.ConnectTimeout):
        return TransportFailure("it timed out")
    if isinstance(error, requests.Timeout) or "Read timed out" in str(error):
        return TransportFailure("it timed out", tries=2)
    if "NameResolutionError" in str(error):
        return TransportFailure("the host name is not known")
    return TransportFailure("the connection failed")


class _PacedSocket(io.RawIOBase):
    """Times the socket itself, so that it also sees dripping headers, chunk sizes and compressed bytes."""

    def __init__(self, socket: Any) -> None:
        self._socket = socket
        self._bytes, self._reads, self._seconds = 0, 0, 0.0

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._socket.fileno())

    def close(self) -> None:
        self._socket.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        start = time.monotonic()
        count = int(self._socket.readinto(buffer))
        self._seconds += time.monotonic() - start if self._reads else 0
        self._bytes, self._reads = self._bytes + count, self._reads + 1
        if self._bytes >= DRIP_BYTES:
            self._bytes, self._reads, self._seconds = 0, 0, 0.0
        elif count and self._seconds > DRIP_SECONDS and self._reads > _DRIP_READS:
            reason = f"the server is too slow: it sent {self._bytes} bytes in {self._seconds:.0f} seconds"
            raise TransportFailure(reason, "Try again later, or use another mirror.", tries=1)
        return count


class _PacedResponse(http.client.HTTPResponse):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.fp = io.BufferedReader(_PacedSocket(self.fp.detach()))


@cache
def _paced(connection: type) -> type:
    return type(connection.__name__, (connection,), {"response_class": _PacedResponse})


class _PacedAdapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        pool.ConnectionCls = _paced(type(pool).ConnectionCls)
        return pool

"""Small facts about URLs, and the registries' default addresses, which their clients supply."""

import re
from functools import cache
from urllib.parse import quote, unquote, urljoin

from envgen.util.credentials import Address

CHANNEL = "conda-forge"


@cache
def default_index_url() -> str:
    from distlib.index import DEFAULT_INDEX

    return str(urljoin(DEFAULT_INDEX, "/simple/"))


def default_channel_url() -> str:
    from rattler import Channel

    return Channel(CHANNEL).base_url


def is_default_index(url: str) -> bool:
    """Tell PyPI itself, also under the older name that it had in Python's own domain."""
    host = host_of(url)
    return host == host_of(default_index_url()) or host.endswith(".python.org")


def filename_of(url: str) -> str:
    return unquote(re.split(r"[?#]", url, maxsplit=1)[0].rpartition("/")[2])


def host_of(url: str) -> str:
    """Give the host and any port, in lower case."""
    return re.split(r"[/?#]", url.partition("://")[2], maxsplit=1)[0].rpartition("@")[2].lower()


def origin_of(url: str) -> str:
    return f"{url.partition('://')[0].lower()}://{host_of(url)}"


def below(url: str, path: str) -> str:
    """Add to the path of an address that may have a query."""
    start, mark, query = url.partition("?")
    return f"{start}{path}{mark}{query}"


def escaped_proxy(written: str, read_as: str = "utf-8") -> str:
    """Spell a proxy with its login percent-encoded. A client that will turn the login into the encoding
    `read_as` is given the characters that then have the right bytes."""
    address = proxy_address(written)
    login = ":".join(quote(part.decode(read_as, "replace"), safe="") for part in address.login or ())
    return address.replace("://", f"://{login}@" if login else "://", 1)


def proxy_address(written: str) -> Address:
    """pip and curl take a proxy with no scheme, as in `me:password@proxy.example:3128`."""
    return Address(written if re.match(r"\w+://", written) else f"http://{written}")

"""Small facts about URLs, and the registries' default addresses, which their clients supply."""

import re
from urllib.parse import unquote, urljoin

CHANNEL = "conda-forge"


def default_index_url() -> str:
    from distlib.index import DEFAULT_INDEX

    return str(urljoin(DEFAULT_INDEX, "/simple/"))


def default_channel_url() -> str:
    from rattler import Channel

    return Channel(CHANNEL).base_url


def filename_of(url: str) -> str:
    return unquote(re.split(r"[?#]", url, maxsplit=1)[0].rpartition("/")[2])

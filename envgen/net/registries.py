"""The clients for PyPI and conda-forge, or for their mirrors."""

import re
from functools import cached_property

from envgen.errors import ExternalError, InputError
from envgen.net.addresses import default_channel_url, default_index_url
from envgen.net.cache import Cache
from envgen.net.http import Http
from envgen.net.index import Index
from envgen.net.settings import Network, with_user_settings
from envgen.util.quoting import redact


class Registries:
    def __init__(self, network: Network | None = None) -> None:
        self.network = network = with_user_settings(network or Network())
        mirrors = dict(map(_split_mirror, reversed(network.mirrors)))
        self.http = Http(network.offline, network.ca_bundle, network.proxy, mirrors)
        self.index = Index(self.http, _checked(network.index_url, "package index"))
        self._addresses = Cache("addresses-v1")

    @cached_property
    def channel(self) -> str:
        return (_checked(self.network.conda_channel, "conda channel") or default_channel_url()).rstrip("/")

    @property
    def index_is_mirror(self) -> bool:
        return self.index.url != default_index_url()

    def address_of(self, project: str, filename: str, sha256: str) -> str:
        """Look a locked file up on its index page."""
        key = f"{self.index.url} {filename} {sha256}"
        if known := self._addresses.get(key):
            return str(known)
        for fresh in (False, True):
            for listed in self.index.files(project, fresh):
                if listed.filename == filename and listed.sha256 in (None, sha256):
                    self._addresses.put(key, listed.url)
                    return listed.url
        raise ExternalError(
            f"{self.index.url} does not list {filename} with the locked hash.",
            "Name another mirror with --index-url, or pass --offline to leave out conda-lock.yml.",
        )


def _checked(url: str | None, role: str) -> str | None:
    if url and not re.fullmatch(r"https?://[^\s/\[\]]*(\[[0-9a-f:]+\](:\d+)?)?(/\S*)?", url):
        raise InputError(
            f"The {role} {redact(url)!r} is not an http or https address.", "Correct the setting."
        )
    return url


def _split_mirror(rule: str) -> tuple[str, str]:
    original, _, replacement = rule.partition("=")
    if not (original and replacement):
        raise InputError(
            f"The mirror {redact(rule)!r} is not of the form FROM=TO.", "Give two address prefixes."
        )
    _checked(original, "mirrored address")
    _checked(replacement, "mirror")
    return original.rstrip("/") + "/", replacement.rstrip("/") + "/"

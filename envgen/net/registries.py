"""The clients for PyPI and conda-forge, or for their mirrors."""

import re
from functools import cached_property

from envgen.errors import ExternalError, InputError
from envgen.net.addresses import default_channel_url, default_index_url
from envgen.net.cache import Cache
from envgen.net.http import Http
from envgen.net.index import Index
from envgen.net.settings import Network, with_user_settings
from envgen.util.credentials import Address
from envgen.util.quoting import redact


class Registries:
    def __init__(self, network: Network | None = None) -> None:
        self.network = network = with_user_settings(network or Network())
        mirrors = dict(map(_split_mirror, reversed(network.mirrors)))
        self.http = Http(network.offline, network.ca_bundle, network.proxy, mirrors)
        self.index = Index(self.http, network.index_url and _checked(network.index_url, "package index"))
        self._addresses = Cache("addresses-v2", str)

    @cached_property
    def channel(self) -> str:
        address = _checked(self.network.conda_channel or default_channel_url(), "conda channel")
        self.http.keyring.remember(address, whole_server=True)
        return address.rstrip("/")

    @property
    def index_is_mirror(self) -> bool:
        return self.index.url != default_index_url()

    def address_of(self, project: str, filename: str, sha256: str) -> str:
        """Give the address of a locked file, as its index listed it at some time."""
        key = f"{self.index.url} {filename} {sha256}"
        if not (address := self._addresses.get(key)):
            self._addresses.put(key, address := self.look_up(project, filename, sha256))
        return address

    def look_up(self, project: str, filename: str, sha256: str) -> str:
        """Give the address of a locked file from its page, which a download needs: links may be signed."""
        if listed := self.index.find(project, filename, sha256):
            return listed.url
        raise ExternalError(
            f"{self.index.url} does not list {filename} with the locked hash.",
            "Name another mirror with --index-url, or pass --offline to leave out conda-lock.yml.",
        )


def _checked(url: str, role: str) -> Address:
    address = Address(url.strip())
    if not re.fullmatch(r"https?://([^\s/\[\]:@?]+|\[[0-9a-f:]+\])(:\d+)?([/?]\S*)?", address):
        raise InputError(
            f"The {role} {_shown(address)!r} is not an http or https address.", "Correct the setting."
        )
    return address


def _split_mirror(rule: str) -> tuple[str, str]:
    original, *replacement = re.split(r"=(?=\w+://)" if rule.count("://") > 1 else "=", rule, maxsplit=1)
    if not (original and any(replacement)):
        raise InputError(
            f"The mirror {_shown(rule)!r} is not of the form FROM=TO.", "Give two address prefixes."
        )
    mirror = _checked(replacement[0], "mirror")
    return _checked(original, "mirrored address").rstrip("/") + "/", mirror.respelled(
        mirror.rstrip("/") + "/"
    )


def _shown(setting: str) -> str:
    """In what is no address, a login cannot be told from the rest, so leave out all before an `@`."""
    return re.sub(r"(^|(?<=://))(?!.*://).*@", "", redact(setting))

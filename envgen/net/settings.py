"""Where to fetch from: flags first, then the user's pip and conda settings, then the defaults."""

import configparser
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envgen.errors import InputError
from envgen.net.addresses import proxy_address
from envgen.util.credentials import with_logins_escaped
from envgen.util.quoting import redact
from envgen.util.text import read_text

_CA_VARIABLES = ("PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "CONDA_SSL_VERIFY")


@dataclass(frozen=True, kw_only=True)
class Network:
    """How to reach packages. What is left unset comes from the user's pip and conda settings."""

    offline: bool = False
    index_url: str | None = None  # a mirror of PyPI
    conda_channel: str | None = None  # a mirror of conda-forge
    mirrors: tuple[str, ...] = ()  # FROM=TO prefixes, for vendors' hosts
    proxy: str | None = None
    ca_bundle: str | None = None

    @property
    def flags(self) -> list[str]:
        """Spell the settings as flags for a suggested command, and so with no secrets."""
        options = [
            ("--index-url", self.index_url),
            ("--conda-channel", self.conda_channel),
            ("--proxy", self.proxy and proxy_address(self.proxy)),
            ("--ca-bundle", self.ca_bundle),
            *(("--mirror", mirror) for mirror in self.mirrors),
        ]
        words = [word for flag, value in options if value for word in (flag, redact(value))]
        return words + ["--offline"] * self.offline


def with_user_settings(network: Network) -> Network:
    pip, conda = _pip_settings(), _conda_settings()
    environment = os.environ.get
    proxies = conda.get("proxy_servers")
    conda_proxy = proxies.get("https") or proxies.get("http") if isinstance(proxies, dict) else None
    has_proxy_variable = any(environment(name) for name in ("HTTPS_PROXY", "https_proxy"))
    bundles = [*map(environment, _CA_VARIABLES), pip.get("cert"), conda.get("ssl_verify")]
    if network.ca_bundle and not Path(network.ca_bundle).exists():
        raise InputError(f"The CA bundle {network.ca_bundle} does not exist.", "Check --ca-bundle.")
    return Network(
        offline=network.offline,
        index_url=network.index_url or environment("PIP_INDEX_URL") or pip.get("index-url"),
        conda_channel=network.conda_channel or environment("ENVGEN_CONDA_CHANNEL") or _conda_mirror(conda),
        mirrors=(*network.mirrors, *with_logins_escaped(environment("ENVGEN_MIRRORS", "")).split()),
        proxy=network.proxy
        or environment("PIP_PROXY")
        or (None if has_proxy_variable else pip.get("proxy") or conda_proxy),
        ca_bundle=network.ca_bundle
        or next((path for path in bundles if isinstance(path, str) and path and Path(path).exists()), None),
    )


def _pip_files() -> Iterator[Path]:
    """pip's configuration files, the weakest first."""
    home, environment = Path.home(), os.environ.get
    if sys.platform == "win32":
        yield Path(environment("PROGRAMDATA", "C:/ProgramData"), "pip", "pip.ini")
        yield home / "pip" / "pip.ini"
        yield Path(environment("APPDATA", home), "pip", "pip.ini")
        yield Path(sys.prefix, "pip.ini")
    else:
        yield from (
            Path(folder, "pip/pip.conf") for folder in environment("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
        )
        yield Path("/etc/pip.conf")
        yield home / ".pip/pip.conf"
        yield Path(environment("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf")
        yield Path(sys.prefix, "pip.conf")
    if named := environment("PIP_CONFIG_FILE"):
        yield Path(named)


def _pip_settings() -> dict[str, str]:
    if os.environ.get("PIP_CONFIG_FILE") == os.devnull:
        return {}
    parser = configparser.RawConfigParser(strict=False)
    for path, text in _existing(_pip_files()):
        try:
            parser.read_string(text)
        except configparser.Error:  # its message would quote the line, and so a password
            raise InputError(f"{path} is not a valid pip configuration file.", "Correct it.") from None
    sections = [parser.items(name) for name in ("global", "install") if parser.has_section(name)]
    return {key.replace("_", "-"): value for items in sections for key, value in items}


def _conda_settings() -> dict[str, Any]:
    home = Path.home()
    paths = [Path("/etc/conda/.condarc"), Path("/etc/conda/condarc"), Path("C:/ProgramData/conda/.condarc")]
    paths += [Path(root, ".condarc") for root in map(os.environ.get, ("CONDA_ROOT", "CONDA_PREFIX")) if root]
    paths += [home / ".config/conda/.condarc", home / ".conda/.condarc", home / ".condarc", home / ".mambarc"]
    paths += [Path(named) for named in map(os.environ.get, ("CONDARC", "MAMBARC")) if named]
    settings: dict[str, Any] = {}
    for path, text in _existing(iter(paths)):
        import yaml

        try:
            settings.update(yaml.safe_load(os.path.expandvars(text).expandtabs(2)) or {})
        except (yaml.YAMLError, ValueError, TypeError, RecursionError):
            raise InputError(f"{path} is not a valid conda configuration file.", "Correct it.") from None
    return settings


def _existing(paths: Iterator[Path]) -> Iterator[tuple[Path, str]]:
    for path in paths:
        with suppress(PermissionError):
            if path.is_file() and os.access(path, os.R_OK):
                yield path, read_text(path, 2**20)


def _conda_mirror(settings: dict[str, Any]) -> str | None:
    def for_conda_forge(key: str) -> Any:
        table = settings.get(key)
        return table.get("conda-forge") if isinstance(table, dict) else None

    def under(base: object) -> str | None:
        return f"{base.rstrip('/')}/conda-forge" if isinstance(base, str) and base else None

    channels = settings.get("channels")
    named = [str(url) for url in channels if "://" in str(url)] if isinstance(channels, list) else []
    mirrored = for_conda_forge("mirrored_channels")
    return (
        under(os.environ.get("CONDA_CHANNEL_ALIAS"))
        or (str(mirrored[0]) if isinstance(mirrored, list) and mirrored else None)
        or under(for_conda_forge("custom_channels"))
        or next((url for url in named if url.rstrip("/").endswith("/conda-forge")), None)
        or under(settings.get("channel_alias"))
    )

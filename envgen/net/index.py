"""List a project's files on a simple index (JSON or HTML) or a find-links page."""

import json
import re
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import urldefrag, urljoin

import requests
from packaging.utils import canonicalize_name

from envgen.net.addresses import default_index_url, filename_of
from envgen.net.cache import Cache
from envgen.net.http import Http, NotFound, Unreachable, read_body
from envgen.util.quoting import redact

PAGE_LIFETIME = 3600  # seconds for which a cached page is trusted
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_SHA256 = re.compile(r"[0-9a-f]{64}")
_SAFE_FILENAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+!-]*")
_SDIST_ENDINGS = (".tar.gz", ".zip", ".tar.bz2", ".tgz")


class IndexFile(NamedTuple):
    """A wheel or sdist as a page lists it."""

    filename: str
    url: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str | None = None
    uploaded: str | None = None  # ISO 8601
    yanked: bool = False

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    def version_text(self, project: str) -> str | None:
        """Give the version in the file's name, or None if the file is not one of `project`."""
        if self.is_wheel:
            parts = self.filename.split("-")
            fits = len(parts) in (5, 6) and canonicalize_name(parts[0]) == project
            return parts[1].replace("_", "-") if fits else None
        ending = next((ending for ending in _SDIST_ENDINGS if self.filename.endswith(ending)), None)
        # Old sdists have hyphens in both name and version, so strip the known name.
        match = re.match(project.replace("-", "[-_.]+") + r"-(?=\d)", self.filename, re.IGNORECASE)
        return self.filename[match.end() : -len(ending)] if match and ending else None


def is_safe_filename(name: str) -> bool:
    """File names end up in scripts and paths, so odd ones are passed over."""
    return bool(_SAFE_FILENAME.fullmatch(name))


class Index:
    """A simple index at `url`; with `flat`, one find-links page that lists every project."""

    def __init__(self, http: Http, url: str | None = None, flat: bool = False) -> None:
        url = url or default_index_url()
        self._address = url if flat else url.rstrip("/") + "/"
        self.url = redact(self._address)
        self._http = http
        self._flat = flat
        self._cache = Cache("pages-v1")
        http.remember_credentials(url)

    def files(self, project: str, fresh: bool = False) -> list[IndexFile]:
        """List the project's wheels and sdists; the list is empty if the index lacks the project."""
        project = canonicalize_name(project)
        page = self._address if self._flat else f"{self._address}{project}/"
        lifetime = None if self._http.offline else 0 if fresh else PAGE_LIFETIME
        rows = self._cache.get(redact(page), lifetime)
        if rows is None:
            try:
                rows = self._http.fetch(page, _parse_page, {"Accept": _ACCEPT})
            except NotFound:
                if self._flat:
                    raise
                return []
            if rows:
                self._cache.put(redact(page), rows)
        return [file for file in map(IndexFile._make, rows) if file.version_text(project)]


def _parse_page(response: requests.Response) -> list[IndexFile]:
    body, base = read_body(response), redact(response.url)
    try:
        if "json" in response.headers.get("Content-Type", ""):
            files = list(_json_files(body, base))
        else:
            parser = _LinkParser(base)
            parser.feed(body.decode("utf-8", "replace"))
            files = parser.files
        return [file for file in files if is_safe_filename(file.filename)]
    except (ValueError, KeyError, TypeError, AttributeError, AssertionError, RecursionError):
        raise Unreachable(base, "the answer is not a package index page") from None


def _json_files(body: bytes, base: str) -> Iterator[IndexFile]:
    for entry in json.loads(body)["files"]:
        url, size = entry["url"], entry.get("size")
        yield IndexFile(
            entry["filename"],
            _absolute(base, url.partition("#")[0]),
            _checked_sha256(entry.get("hashes", {}).get("sha256") or ""),
            size if isinstance(size, int) else None,
            entry.get("requires-python"),
            entry.get("upload-time"),
            bool(entry.get("yanked")),
        )


def _absolute(base: str, url: str) -> str:
    # urljoin is slow, and large pages hold thousands of addresses that are absolute already.
    return url if url.startswith("https://") and "@" not in url else redact(urljoin(base, url))


def _checked_sha256(text: str) -> str | None:
    return text.lower() if _SHA256.fullmatch(text.lower()) else None


class _LinkParser(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.files: list[IndexFile] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        href = attributes.get("href")
        if href and tag == "base":
            self._base = urljoin(self._base, href)
        elif href and tag == "a":
            url, fragment = urldefrag(_absolute(self._base, href))
            self.files.append(
                IndexFile(
                    filename_of(url),
                    url,
                    _checked_sha256(fragment.removeprefix("sha256=")),
                    requires_python=attributes.get("data-requires-python"),
                    uploaded=attributes.get("data-upload-time"),
                    yanked="data-yanked" in attributes,
                )
            )

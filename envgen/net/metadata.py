"""Get a file's metadata and hash from its server by the cheapest means, and remember them."""

import tempfile
from pathlib import Path
from typing import IO, cast

from envgen.errors import ExternalError
from envgen.net.cache import Cache
from envgen.net.distribution import Metadata, Unreadable, parse_core_metadata, read_sdist, read_wheel
from envgen.net.http import Http, Refused
from envgen.net.index import IndexFile
from envgen.net.remote_file import RangesUnsupported, RemoteFile
from envgen.util import progress
from envgen.util.quoting import redact

# A file with no published hash could be replaced, so what was read from it is not kept for long.
_UNHASHED_LIFETIME = 7 * 24 * 3600


class MetadataStore:
    def __init__(self, http: Http) -> None:
        self._http = http
        self._metadata = Cache("metadata-v1")
        self._digests = Cache("digests-v1")

    def metadata(self, file: IndexFile) -> Metadata:
        lifetime = None if file.sha256 or self._http.offline else _UNHASHED_LIFETIME
        if stored := self._metadata.get(file.sha256 or redact(file.url), lifetime):
            return Metadata._make(stored[: len(Metadata._fields)])
        progress.detail(file.filename)
        found = (self._without_download(file) if file.is_wheel else None) or self._download(file)[0]
        self._metadata.put(file.sha256 or redact(file.url), found)
        return found

    def with_hash(self, file: IndexFile) -> IndexFile:
        """Fill in the sha256 and size of a file whose page gives no hash, by downloading it."""
        if file.sha256:
            return file
        known = self._digests.get(redact(file.url), None if self._http.offline else _UNHASHED_LIFETIME)
        if not known:
            progress.step(f"Downloading {file.filename}, since its page gives no hash")
        sha256, size = known or self._download(file)[1]
        return file._replace(sha256=sha256, size=size)

    def _without_download(self, file: IndexFile) -> Metadata | None:
        # Mirrors often serve the metadata file without advertising it, so just ask.
        try:
            return parse_core_metadata(self._http.get(f"{file.url}.metadata").decode("utf-8", "replace"))
        except (Refused, Unreadable):
            pass
        try:
            return read_wheel(cast(IO[bytes], RemoteFile(self._http, file.url)))
        except (Refused, RangesUnsupported, Unreadable):
            return None

    def _download(self, file: IndexFile) -> tuple[Metadata, tuple[str, int]]:
        with tempfile.TemporaryDirectory(prefix="envgen-") as folder:
            path = Path(folder, file.filename)
            digest = self._http.download(file.url, path, file.sha256), path.stat().st_size
            try:
                found = read_wheel(path) if file.is_wheel else read_sdist(path)
            except Unreadable:
                raise ExternalError(
                    f"{redact(file.url)} is not a readable package.",
                    "Ask for another version, or use another index.",
                ) from None
        if not file.sha256:
            self._digests.put(redact(file.url), digest)
        return found, digest

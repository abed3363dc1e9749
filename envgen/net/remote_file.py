"""Read parts of a file on a server through Range requests."""

import io
import re
from typing import TYPE_CHECKING

from envgen.net.http import Http, read_body

if TYPE_CHECKING:
    from requests import Response

_BLOCK = 2**17


class RangesUnsupported(Exception):
    pass


class RemoteFile(io.RawIOBase):
    """Seekable, so that zipfile can take one member from a wheel without downloading the rest."""

    def __init__(self, http: Http, url: str) -> None:
        self._http = http
        self._url = url
        self._position = 0
        self._pieces: list[tuple[int, bytes]] = []
        self.size = 0
        self._fetch(f"-{_BLOCK}")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self.size if size is None or size < 0 else min(self.size, start + size)
        if start >= end:
            return b""
        held = (piece for piece in self._pieces if piece[0] <= start and end <= piece[0] + len(piece[1]))
        offset, data = next(held, None) or self._fetch(
            f"{start}-{min(self.size, max(end, start + _BLOCK)) - 1}"
        )
        self._position = end
        return data[start - offset : end - offset]

    def _fetch(self, span: str) -> tuple[int, bytes]:
        def consume(response: "Response") -> tuple[int, bytes]:
            answered = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            if response.status_code != 206 or not answered:
                raise RangesUnsupported
            self.size = int(answered[2])
            return int(answered[1]), read_body(response)

        piece = self._http.fetch(
            self._url, consume, {"Range": f"bytes={span}", "Accept-Encoding": "identity"}
        )
        self._pieces.append(piece)
        return piece

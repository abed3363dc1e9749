"""Find CUDA fat binaries ("bundles") and read their headers. No payload is decompressed.

A bundle is a 16-byte header and a run of entries; an entry is a header and one image of SASS or PTX.
NVIDIA does not document the layout, so the tests compare it with `nvcc` and `cuobjdump`.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from envgen.inputs.binaries.reader import Corrupt, Reader
from envgen.model import architecture_order

SIGNATURE = struct.pack("<IHH", 0xBA55ED50, 1, 16)  # magic, format version, header size
MAX_HEADERS = 1_000_000  # in one binary; the largest of NVIDIA's libraries have some tens of thousands

# kind, header size, payload size, minor and major version of the image's format, architecture, flags
_ENTRY = struct.Struct("<H2xIQ8xHHI8xQ")
_PTX, _SASS = 1, 2
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_COMPRESSED = 0xF000
_SMALL_IMAGE = 4096
_RELEASE = re.compile(rb"Cuda compilation tools, release (\d+\.\d+)")
# The CUDA release that introduced a PTX ISA version, where it is not the ISA's major plus four.
_CUDA_OF_PTX = {
    (5, 0): "8.0",
    **{(6, minor): cuda for minor, cuda in enumerate(["9.0", "9.1", "9.2", "10.0", "10.1", "10.2"])},
    (8, 6): "12.7",
    (8, 7): "12.8",
    (8, 8): "12.9",
}


class BundleCode(NamedTuple):
    """What one bundle holds."""

    sass: tuple[str, ...]
    ptx: tuple[str, ...]
    cuda: str | None = None  # the toolkit that compiled it
    is_stub: bool = False  # no kernel at all, like the stub that nvcc adds when it links


class Bundle(NamedTuple):
    start: int
    end: int
    code: BundleCode | None  # None: a signature with no sound bundle behind it


class _Entry(NamedTuple):
    kind: int
    architecture: str
    format: tuple[int, int]
    head: bytes  # the start of the bundle's first image, if it is not compressed


def find_bundles(reader: Reader, skipped: tuple[range, ...] = ()) -> list[Bundle]:
    """Scan the binary, front to back."""
    bundles: list[Bundle] = []
    shared: dict[BundleCode, BundleCode] = {}
    position = headers = 0
    while (start := reader.find(SIGNATURE, position, skipped)) is not None:
        position = start + 16
        end = position + int.from_bytes(reader.peek(start + 8, 8), "little")
        entries: dict[_Entry, None] = {}
        headers += 1
        for entry, entry_end in _entries(reader, position, end):
            entries[entry] = None
            position = entry_end
            headers += 1
            if headers > MAX_HEADERS:
                break
        if headers > MAX_HEADERS:
            raise Corrupt(f"it has over {MAX_HEADERS} GPU images, far more than any real library")
        code = _summarise(list(entries))
        bundles.append(Bundle(start, position, shared.setdefault(code, code) if position == end else None))
    return bundles


def _entries(reader: Reader, start: int, end: int) -> Iterator[tuple[_Entry, int]]:
    position = start
    while position + _ENTRY.size <= end <= reader.size:
        kind, header, payload, minor, major, number, flags = _ENTRY.unpack(reader.read(position, _ENTRY.size))
        image = position + header
        if (
            header < _ENTRY.size
            or image + payload > end
            or (kind in (_PTX, _SASS) and not 10 <= number < 1000)
        ):
            return
        readable = position == start and kind == _SASS and not flags & _COMPRESSED
        head = reader.read(image, min(payload, _SMALL_IMAGE)) if readable else b""
        suffix = next((letter for bit, letter in _SUFFIXES.items() if flags & bit), "")
        position = image + payload
        yield _Entry(kind, f"{number}{suffix}", (major, minor), head), position


def _summarise(entries: list[_Entry]) -> BundleCode:
    def architectures(kind: int) -> tuple[str, ...]:
        return tuple(sorted({e.architecture for e in entries if e.kind == kind}, key=architecture_order))

    head = entries[0].head if entries else b""
    ptx_format = max((entry.format for entry in entries if entry.kind == _PTX), default=None)
    is_stub = head.startswith(b"\x7fELF") and len(head) < _SMALL_IMAGE and b".text." not in head
    cuda = _cuda_of_cubin(head) or (_cuda_of_ptx(*ptx_format) if ptx_format else None)
    return BundleCode(architectures(_SASS), architectures(_PTX), cuda, is_stub)


def _cuda_of_cubin(head: bytes) -> str | None:
    if match := _RELEASE.search(head):
        return match[1].decode()
    # Until CUDA 13 the ELF header's version field holds the toolkit's: 118 is 11.8.
    version = int.from_bytes(head[20:24], "little") if head.startswith(b"\x7fELF") else 0
    return f"{version // 10}.{version % 10}" if 50 <= version < 130 else None


def _cuda_of_ptx(major: int, minor: int) -> str | None:
    return _CUDA_OF_PTX.get(
        (major, minor), f"{major + 4}.{minor}" if 7 <= major < 20 and minor < 20 else None
    )

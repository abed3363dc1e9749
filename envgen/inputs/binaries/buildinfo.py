"""What a package says about itself: its name, its requirements, and the CUDA and cuDNN it was built for.

Python files are matched as text and never run.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.metadata import parse_email
from packaging.version import Version

from envgen.inputs.binaries.binary import Binary
from envgen.inputs.binaries.reader import Corrupt
from envgen.model import canonical

MAX_DESCRIPTION = 8 * 2**20
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
CONDA_INDEX = "info/index.json"
_BUILD_INFO = re.compile(
    r"(^|/)(tensorflow(_core)?/python/platform/build_info|torch/version|paddle/version(/__init__)?"
    r"|onnxruntime/capi/(build_and_package_info|_ld_preload))\.py$"
)
# `cuda = '11.7'`, `cuda: Optional[str] = '12.8'`, `('cuda_version', '64_112')`, `'cudnn_version': '8'`
_SETTING = r"""\b{}(?:_version(?:_number)?)?['"]?\s*(?::[\w\[\] |]+=|[=,:])\s*u?['"](?:64_)?(\d[\d.]*)['"]"""
_NO_CUDA = re.compile(
    r"""\bis_cuda_build['"]?\s*[=,:]\s*False|^cuda\b[^=\n]*= None|^cuda_version = 'False'""", re.MULTILINE
)
_PINS = {
    "cuda": r"(?:nvidia[-_]cuda[-_]runtime(?:[-_]cu\d+)?|cuda-toolkit(?:\[.*?\])?) ?\(?==(\d+\.\d+)"
    r"|(?:cudatoolkit|cuda-version) (?:>=|==)?(\d+(?:\.\d+)?)",
    "cudnn": r"nvidia[-_]cudnn[-_]cu\d+[^;]*?[>~=]=(\d+(?:\.\d+){0,2})|cudnn (?:>=|==)?(\d+(?:\.\d+){0,2})",
}
_CUDA_FLOOR = r"nvidia[-_]cuda[-_]runtime[^;]*?[>~]=(\d+\.\d+)"
_LIBRARY_NAMES = {
    # From CUDA 11 on, the runtime's name gives only the major version.
    "cuda": r"(?:libcudart(?:-\w+)?\.so\.|cudart64_)(?:(1[1-9])|(\d+\.?\d))",
    "cudnn": r"(?:libcudnn(?:-\w+)?\.so\.|cudnn64_)(\d+)",
}


class VersionClaim(NamedTuple):
    version: str
    basis: str  # build-info, requirements, package-name, gpu-code or library-names


@dataclass(eq=False)
class Description:
    """Gathers a package's own statements as its files go by."""

    package: str | None = None
    version: str | None = None
    requires: tuple[str, ...] = ()
    build_info: str = ""
    _from_conda: bool = False

    @staticmethod
    def wants(name: str) -> bool:
        return name == CONDA_INDEX or bool(_METADATA.fullmatch(name) or _BUILD_INFO.search(name))

    def add(self, name: str, content: bytes) -> None:
        text = content.decode("utf-8-sig", "replace")
        if name == CONDA_INDEX:
            self._add_conda_index(text)
        elif not _METADATA.fullmatch(name):
            self.build_info += text
        elif not self._from_conda:
            raw, _ = parse_email(text)
            self.package, self.version = (
                canonical(raw.get("name", "")) or None,
                raw.get("version", "").strip() or None,
            )
            self.requires = tuple(" ".join(line.split()) for line in raw.get("requires_dist", []))

    @property
    def denies_cuda(self) -> bool:
        return bool(_NO_CUDA.search(self.build_info))

    def cuda(self, binaries: Sequence[Binary] = ()) -> VersionClaim | None:
        if self.denies_cuda:
            return None
        if major := _first(r".*-cuda(\d+)x$", [self.package or ""]):
            return VersionClaim(major, "package-name")  # `cupy-cuda12x` runs on every CUDA 12
        compilers = Counter(code.cuda for binary in binaries for code in binary.registered if code.cuda)
        compiler = compilers.most_common(1)[0][0] if compilers else None
        # Clang writes PTX older than its toolkit's, so the lowest CUDA that a package accepts may say more.
        floors = [("gpu-code", compiler), ("requirements", _first(_CUDA_FLOOR, self.requires))]
        return _most_precise(
            [
                ("build-info", _dotted(self._setting("cuda"))),
                ("requirements", _first(_PINS["cuda"], self.requires)),
                ("package-name", _dotted(_first(r".*-cu(?:da)?(\d+)\b", [self.package or ""]))),
                ("library-names", _dotted(_first(_LIBRARY_NAMES["cuda"], self._names(binaries)))),
                max(floors, key=lambda floor: Version(floor[1] or "0")),
            ]
        )

    def cudnn(self, binaries: Sequence[Binary] = ()) -> VersionClaim | None:
        if self.denies_cuda:
            return None
        return _most_precise(
            [
                ("build-info", self._setting("cudnn")),
                ("requirements", _first(_PINS["cudnn"], self.requires)),
                ("library-names", _first(_LIBRARY_NAMES["cudnn"], self._names(binaries))),
            ]
        )

    def _names(self, binaries: Sequence[Binary]) -> list[str]:
        """List the libraries that the package carries, links to, or opens from Python."""
        names = [name for binary in binaries for name in (*binary.needs, binary.path.rpartition("/")[2])]
        return names + re.findall(r'CDLL\("([\w.]+)"', self.build_info)

    def _setting(self, name: str) -> str | None:
        match = re.search(_SETTING.format(name), self.build_info)
        return match[1] if match else None

    def _add_conda_index(self, text: str) -> None:
        try:
            index = json.loads(text)
            self.package, self.version = str(index["name"]), str(index["version"])
            self.requires = tuple(map(str, index.get("depends", ())))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise Corrupt("it does not describe a conda package") from None
        self._from_conda = True


def _most_precise(findings: list[tuple[str, str | None]]) -> VersionClaim | None:
    """Take the first finding, or a later one that says the same with more digits."""
    best = None
    for basis, version in findings:
        if version and (best is None or version.startswith(best.version + ".")):
            best = VersionClaim(version, basis)
    return best


def _first(pattern: str, texts: Iterable[str]) -> str | None:
    matches = (re.match(pattern, text, re.IGNORECASE) for text in texts)
    return next((match[match.lastindex or 0] for match in matches if match), None)


def _dotted(digits: str | None) -> str | None:
    """Turn `112`, `90` and `10.0.130` into `11.2`, `9.0` and `10.0`. A bare major, `12`, stays."""
    if digits is None or "." in digits:
        return digits and ".".join(digits.split(".")[:2])
    return digits if len(digits) < 3 and int(digits) < 50 else f"{digits[:-1]}.{digits[-1]}"

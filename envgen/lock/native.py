"""Supply libraries, programs and compilers from conda-forge, so that no root is needed."""

from collections.abc import Collection, Iterator

from envgen.catalog.package_facts import NativeNeed, PackageFacts
from envgen.model import Build, Requirement, Source
from envgen.model.versions import numbers, series, within


def native_libraries(packages: Collection[str], build: Build, facts: PackageFacts) -> Iterator[Requirement]:
    for row in (*facts.native.libraries, *facts.native.programs):
        if user := next((name for name in row.packages if name in packages), None):
            yield from _supplying(row, Source(reason=f"needed by {user}"), build)


def native_program(name: str, source: Source, build: Build, facts: PackageFacts) -> list[Requirement]:
    return [
        one for row in facts.native.programs if row.name == name for one in _supplying(row, source, build)
    ]


def _supplying(row: NativeNeed, source: Source, build: Build) -> list[Requirement]:
    names = row.conda if build.os == "linux" or row.windows else ()
    return [Requirement(name, "", source, "conda", "optional", native=True) for name in names]


def host_compiler(build: Build, facts: PackageFacts, for_nvcc: bool) -> list[Requirement]:
    """Give a GCC that the build's nvcc accepts, or else one old enough for old C code."""
    table = facts.native.compiler
    fitting = (gcc for cuda, gcc in table.gcc_for_cuda.items() if for_nvcc and within(build.cuda or "", cuda))
    version = f"{next(fitting, table.gcc)}.*"
    source = Source(reason="needed to compile")
    # From GCC 9 on, these two add the plain names gcc and g++, which build scripts expect.
    names = (
        ("gcc", "gxx")
        if numbers(version) >= (9,)
        else (f"gcc_{build.platform.subdir}", f"gxx_{build.platform.subdir}")
    )
    crypt = Requirement("libxcrypt", "", source, "conda")  # Python.h includes its header up to 3.8
    return (
        [*(Requirement(name, version, source, "conda") for name in names), crypt]
        if build.os == "linux"
        else []
    )


def can_lock_nvcc(build: Build, facts: PackageFacts) -> bool:
    return build.os == "linux" and within(build.cuda or "", facts.native.compiler.nvcc_for_cuda)


def cuda_compiler(build: Build, source: Source, facts: PackageFacts) -> list[Requirement]:
    if not can_lock_nvcc(build, facts):
        return []
    major, minor = numbers(series(build.cuda or ""))
    # Code from a later minor release may need a newer driver than the build does.
    version = f">={major},<{major}.{minor + 1}"
    # NVIDIA's wheels hold their libraries' headers; conda-forge keeps them in other packages.
    names = [
        "cuda-nvcc",
        "cuda-cudart-dev",
        *(["cuda-libraries-dev"] if build.origin == "conda-forge" else []),
    ]
    return [
        *(Requirement(name, version, source, "conda") for name in names),
        Requirement("ninja", "", source, "conda"),
    ]


def why_no_nvcc(build: Build) -> str:
    if build.cuda is None:
        return f"{build.title} cannot run CUDA code."
    if build.os == "windows":
        return (
            f"nvcc needs Visual Studio, which cannot be locked. Install it and the CUDA {build.cuda} toolkit."
        )
    return (
        f"conda-forge has no nvcc for CUDA {build.cuda} that can be locked. Install that toolkit, "
        "and set CUDA_HOME before installing; without it, extensions fail or build for the CPU only."
    )

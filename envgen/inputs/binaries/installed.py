"""Sort what was read from a file, a package or an environment into the packages to judge."""

import re
from collections import defaultdict
from itertools import chain

from envgen.catalog import Catalog
from envgen.compat.identify import Installed
from envgen.inputs.binaries.inspection import Inspection
from envgen.model import Library, Product

_MATH_LIBRARY = re.compile(r"(^|/)(lib)?(cublas|cudnn)[^/]*$", re.IGNORECASE)


def installed_packages(inspection: Inspection, catalog: Catalog) -> dict[str, Installed]:
    """Give each framework with the CUDA libraries beside it, then every other package; at least one."""
    parts = inspection.parts or (inspection,)
    runtimes = [part for part in parts if part.is_cuda_runtime and _has_code(part)]
    frameworks: dict[Product, list[Inspection]] = defaultdict(list)
    others = []
    for part in parts:
        # conda-forge keeps the GPU code in libtorch and libtensorflow_cc.
        if framework := catalog.framework_of(re.sub(r"^lib|[-_](cc|framework)$", "", part.package or "")):
            frameworks[framework].append(part)
        elif not part.is_cuda_runtime and (_has_code(part) or part.problems):
            others.append(part)
    found = dict(_framework(product, members, runtimes, catalog) for product, members in frameworks.items())
    for part in others if found or others else runtimes or [inspection]:
        # Nothing says which of an unknown package's kernels are optional, so none is taken to be.
        known = part.package if part.is_cuda_runtime else None
        platform, libraries = catalog.host(part.os or "linux").platform, tuple(_with_kernels(part))
        found[part.package or "other files"] = Installed(
            known, known and part.version, platform, part.cuda, part.cudnn, libraries, part.problems
        )
    return found


def _framework(
    product: Product, parts: list[Inspection], runtimes: list[Inspection], catalog: Catalog
) -> tuple[str, Installed]:
    lead = max(
        parts, key=lambda part: (part.backend != "cpu", bool(part.description.build_info), bool(part.cuda))
    )
    libraries = [library for part in parts for library in _with_kernels(part)]
    cudnn = lead.cudnn
    for runtime in runtimes:
        if lead.cuda and _major(runtime.cuda) == _major(lead.cuda):
            libraries += [library for library in _with_kernels(runtime) if _MATH_LIBRARY.search(library.path)]
            if "cudnn" in (runtime.package or "") and _major(runtime.version) == _major(cudnn):
                cudnn = runtime.version
    package = lead.package if lead.package and product.owns(lead.package) else product.name
    platform, problems = (
        catalog.host(lead.os or "linux").platform,
        tuple(chain(*(part.problems for part in parts))),
    )
    return package, Installed(package, lead.version, platform, lead.cuda, cudnn, tuple(libraries), problems)


def _with_kernels(part: Inspection) -> list[Library]:
    """Leave out bundles with no kernel: nvcc's link stub has no PTX, and would fail a library that runs."""
    return [
        binary.library(code for code in binary.registered + binary.embedded if not code.is_stub)
        for binary in part.gpu_binaries
    ]


def _has_code(part: Inspection) -> bool:
    return any(library.groups for library in _with_kernels(part))


def _major(version: str | None) -> str | None:
    return version and version.partition(".")[0]

"""A product's builds as they were published: the measured ones, then the declared ones."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from envgen.catalog.loading import DataError
from envgen.catalog.measurements import Measurement, read_measurements
from envgen.model import Build, DeclaredReleases, Product
from envgen.model.rows import Backend, first_covering
from envgen.model.versions import base, cuda_of_tag, numbers, within

if TYPE_CHECKING:
    from envgen.catalog import Catalog


def releases_of(product: Product, catalog: "Catalog") -> tuple[Build, ...]:
    path = catalog.root / "measured" / f"{product.name}.json"
    try:
        measured = [
            one
            for file in _joined(read_measurements(path), product)
            for one in _measured(file, product, catalog)
        ]
        stock = {
            (base(build.version), build.platform.name): build for build in measured if build.origin == "pypi"
        }
        declared = [one for row in product.declared for one in _declared(row, stock, product, catalog)]
    except KeyError as error:
        raise DataError(
            catalog.root / "platforms.toml", f"{product.name} names {error}, which is not here"
        ) from None
    known = {(build.package, build.version, build.platform, build.cuda) for build in measured}
    return *measured, *(
        one for one in declared if (one.package, base(one.version), one.platform, one.cuda) not in known
    )


def _joined(files: list[Measurement], product: Product) -> Iterator[Measurement]:
    """A PJRT plugin splits its GPU code between two wheels, which are installed together."""
    halves = {(file.package, file.version, file.platform): file for file in files}
    for file in files:
        if file.package.endswith("-plugin"):
            other = halves.get((file.package.replace("-plugin", "-pjrt"), file.version, file.platform))
            libraries = file.libraries + (other.libraries if other else ())
            cudnn = file.cudnn or (other.cudnn if other else None)
            yield structs.replace(file, package=product.name, libraries=libraries, cudnn=cudnn)
        # A CPU wheel under a name such as mxnet-cu117 is a placeholder.
        elif not file.package.endswith("-pjrt") and not (file.cpu_only and "-cu" in file.package):
            yield file


def _measured(file: Measurement, product: Product, catalog: "Catalog") -> Iterator[Build]:
    libraries = tuple(row.library for row in file.libraries)
    for release in file.releases:
        build = Build(
            id=_build_id(file.package, release.version, file.backend, file.cuda, file.platform),
            product=product,
            platform=catalog.platforms[file.platform],
            cuda_facts=catalog.cuda,
            package=file.package,
            version=release.version,
            origin=file.source,
            # Which GPUs DirectML drives cannot be read from the wheel.
            evidence="declared" if file.backend == "directml" else "measured",
            backend=file.backend,
            cuda=file.cuda,
            cudnn=file.cudnn,
            pythons=tuple(sorted(release.pythons, key=numbers, reverse=True)),
            measured=libraries,
            read_from=file.filename,
            released=release.uploaded,
        )
        correction = first_covering(product.cudnn, build)
        yield replace(build, cudnn=correction.needs) if correction else build


def _declared(
    row: DeclaredReleases, stock: dict[tuple[str, str], Build], product: Product, catalog: "Catalog"
) -> Iterator[Build]:
    releases = row.releases or sorted({version for version, _ in stock if within(version, row.version)})
    for release, platform, cuda in itertools.product(releases, row.platform, row.cuda):
        sibling = stock.get((base(release), platform)) or stock.get((base(release), "linux"))
        version = release + row.suffix.format(tag=cuda.replace(".", ""))
        yield Build(
            id=_build_id(row.package, version, "cuda", cuda, platform),
            product=product,
            platform=catalog.platforms[platform],
            cuda_facts=catalog.cuda,
            package=row.package,
            version=version,
            origin="other" if row.judge_only else "vendor",
            evidence="declared",
            cuda=cuda,
            cudnn=row.cuda[cuda] or None,
            pythons=row.pythons or (sibling.pythons if sibling and not row.judge_only else ()),
            read_from=row.source,
            released=sibling.released if sibling else None,
            preferred=row.preferred,
            advises_full_driver=row.advises_full_driver,
        )


def _build_id(package: str, version: str, backend: Backend, cuda: str | None, platform: str) -> str:
    """Give an id such as `torch-1.13.1-cu117-linux`."""
    version = base(version) if cuda_of_tag(version) else version.replace("+", "-")
    kind = {"cuda": f"cu{cuda}".replace(".", ""), "cpu": "cpu", "directml": ""}[backend]
    names_its_cuda = package.endswith(tuple("0123456789x")) and "-cu" in package  # as mxnet-cu112 does
    return "-".join(filter(None, [package, version, "" if names_its_cuda else kind, platform]))

"""Ask the chooser for the environment nearest to the reporter's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from envgen.catalog import Catalog
from envgen.compat.nearness import series_near
from envgen.compat.ranking import best
from envgen.compat.refusal import under_wsl
from envgen.doctor.hypotheses import ARCHITECTURE, Hypothesis, build_name, gpu_name, release_name
from envgen.doctor.messages import Message, Step, title
from envgen.doctor.reported_setup import Setup
from envgen.inputs.flags import parse_target
from envgen.model import Build, Gpu, Product, Query, Target, Verdict
from envgen.model.versions import meets, numbers, series


def new_environments(
    setup: Setup, gpu: Gpu | None, found: Hypothesis, target: str | None = None
) -> list[Step]:
    """Keep the release, or else its series or generation; then the Python; then the driver."""
    if setup.framework is None:
        return [Step(Message("name-the-framework"))]
    if gpu is None:
        return [Step(Message("name-the-gpu"))]
    targets = [parse_target(target, setup.catalog)] if target else list(_targets(setup, setup.framework))
    base = Query(setup.catalog.host(setup.os, (gpu,), setup.driver), targets[0])
    native = _nearest(base, targets, setup, found)
    options = [native] if native else []
    if setup.os == "windows" and not (native and native[1].build.backend == "cuda" and _keeps(native, setup)):
        wsl = _nearest(next(under_wsl(base, setup.catalog)), targets, setup, found)
        if wsl and wsl[1].build.backend == "cuda" and (not native or _keeps(wsl, setup)):
            options.insert(0, wsl)
    if not options:
        return [Step(Message("nothing-fits", framework=title(setup.framework), gpu=gpu_name(gpu)))]
    steps = [_step(query, chosen, setup) for query, chosen in options]
    return steps[:1] + [replace(step, alternative=True) for step in steps[1:]]


def _targets(setup: Setup, product: Product) -> Iterator[Target]:
    """List targets from the nearest to the farthest. Code stays in its generation where it can."""
    version, releases = max(setup.versions, key=numbers, default=""), setup.catalog.releases(product)
    if len(numbers(version)) == 3:
        yield Target.of(product, f"=={version}")
    own = series(version) or _likely_series(setup, releases)
    if not own:
        yield Target(next(reversed(product.generations), product.name), product)
    elif (generation := product.generation(own)) and (runs_all := product.presets[generation].runs_all):
        if version and not meets(own, runs_all):
            yield Target.of(product, f"=={own}")
        yield from (Target(name, product) for name in (generation, *product.bridges(generation)))
    else:
        yield from series_near(own, product, releases, same_major_first=True)


def _likely_series(setup: Setup, releases: Sequence[Build]) -> str:
    """Give the newest series that a report with no version allows."""
    if not (setup.is_narrow or setup.toolkit):
        return ""
    # A CUDA older than any in the matrix stands for its oldest release.
    too_old = any(numbers(build.cuda or "") < (11,) for build in setup.likely)
    oldest = min((build.version for build in releases if too_old), key=numbers, default="")
    return series(
        max((build.version for build in setup.likely if build.version), key=numbers, default=oldest)
    )


def _nearest(
    base: Query, targets: Sequence[Target], setup: Setup, found: Hypothesis
) -> tuple[Query, Verdict] | None:
    fallback = None
    for query in _queries(base, targets, setup.python, keep_driver=found.cause == "driver-too-old"):
        chosen = best(query, setup.catalog)
        # Whatever the matrix expects of it, a build that the log shows failing is no cure.
        if chosen is None or _was_tried(chosen.build, setup, found):
            continue
        if chosen.outcome == "works":
            return _preferring(query, chosen, setup.catalog)
        fallback = fallback or (query, chosen)
    return fallback


def _was_tried(build: Build, setup: Setup, found: Hypothesis) -> bool:
    if found.cause not in (*ARCHITECTURE, "driver-too-old"):
        return False
    if setup.installed or len(setup.likely) != 1 or not setup.versions:
        return False
    tried = found.build or setup.likely[0]
    return (series(tried.version), tried.cuda, tried.os) == (
        series(build.version),
        build.libraries_cuda,
        build.os,
    )


def _preferring(query: Query, chosen: Verdict, catalog: Catalog) -> tuple[Query, Verdict]:
    """A preferred build is the one known to install, which is worth a change of Python."""
    free = replace(query, python=None)
    usual = None if chosen.build.preferred else best(free, catalog)
    if usual and usual.build.preferred and usual.build.package == chosen.build.package:
        return free, usual
    return query, chosen


def _queries(
    base: Query, targets: Sequence[Target], python: str | None, keep_driver: bool
) -> Iterator[Query]:
    for driver in dict.fromkeys([base.host.driver] if keep_driver else [base.host.driver, None]):
        for target in targets:
            for version in dict.fromkeys([python, None]):
                yield replace(base.on(driver=driver), target=target, python=version)


def _keeps(option: tuple[Query, Verdict], setup: Setup) -> bool:
    """Tell whether an environment has the reporter's major version."""
    versions = setup.versions or [build.version for build in setup.possible]
    majors = {numbers(version)[:1] for version in versions}
    return not setup.is_narrow or numbers(option[1].build.version)[:1] in majors


def _step(query: Query, chosen: Verdict, setup: Setup) -> Step:
    build = chosen.build
    python = chosen.stack.python
    key = (
        "make-directml"
        if build.backend == "directml"
        else "make-wsl"
        if query.host.os != setup.os
        else "make"
    )
    remarks = []
    if setup.python not in (None, python):
        remarks.append(Message("python-changes", python=setup.python))
    if setup.driver and not query.host.driver and chosen.min_driver:
        remarks.append(Message("newer-driver-too", floor=chosen.min_driver))
    if chosen.outcome != "works":
        remarks.append(Message(f"only-{chosen.outcome}"))
    # A recent driver limits nothing, so naming it would only lengthen the command.
    unlimited = best(query.on(driver=None), setup.catalog)
    if unlimited and unlimited.build.id == build.id:
        query = query.on(driver=None)
    text = Message(key, build=build_name(build), release=release_name(build), python=python)
    return Step(text, (query.command(),), tuple(remarks))

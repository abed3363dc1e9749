"""The smallest fix for each cause."""

import re
from collections.abc import Iterator
from dataclasses import replace

from envgen.catalog.diagnostics import Signature
from envgen.doctor.environments import new_environments
from envgen.doctor.explain import Explanation
from envgen.doctor.hypotheses import ARCHITECTURE, Hypothesis, build_name
from envgen.doctor.log.library_names import release_with
from envgen.doctor.log.normal_form import ReportText
from envgen.doctor.messages import Message, Step, title
from envgen.doctor.reported_setup import Setup
from envgen.model import Build, Gpu
from envgen.model.versions import agree, base, series, within
from envgen.util.quoting import quote


def fixes(explanation: Explanation, gpu: Gpu | None) -> list[Step]:
    setup, found = explanation.setup, explanation.hypothesis
    signature = explanation.shown[0].signature if explanation.shown else None
    if found.in_extension and gpu:
        return [Step(Message("rebuild-extension", capability=gpu.capability))]
    if found.cause in ARCHITECTURE and not (signature and signature.summary):
        return new_environments(setup, gpu, found)
    if found.cause == "driver-too-old":
        return _driver(explanation, gpu)
    # A symptom's advice is for when nothing else explains it.
    own = signature and (signature.kind != "symptom" or found.cause in (signature.otherwise, "unknown"))
    steps = [advice(key, setup) for key in signature.advice] if signature and own else []
    if found.cause == "out-of-memory":
        growth = [] if signature and signature.summary else list(_memory_growth(setup))
        return growth + steps if found.likely else steps + growth
    if found.cause == "dependency-drift" and signature:
        return steps or _drift(signature, setup, gpu)
    if found.cause == "cpu-build":
        swap = [] if gpu else [advice("replace-cpu-build", setup, framework=title(setup.framework))]
        return steps or swap + new_environments(setup, gpu, found)
    if found.cause in ("cuda-library-missing", "cudnn-mismatch"):
        steps = steps or [_libraries(explanation)]
        return steps + _alternatively(new_environments(setup, gpu, found))
    return steps


def advice(key: str, setup: Setup, **fields: object) -> Step:
    variable = setup.platform.library_path
    commands = setup.catalog.diagnostics.commands.get(key, ())
    return Step(Message(key, variable=variable, **fields), tuple(commands))


def install(pins: list[str], installer: str = "pip") -> Step:
    program = "python -m pip" if installer == "pip" else installer
    return Step(Message("install-pin"), (f"{program} install {' '.join(map(quote, pins))}",))


def broken_caps(setup: Setup, report: ReportText) -> Iterator[tuple[Message, str]]:
    """Compare the packages that a report lists with the limits that the matrix has for its release."""
    build = _installable(setup, None) if setup.versions else None
    for cap in build.caps if build else ():
        if not (parts := re.fullmatch(r"([\w-]+)([<>=!~][^;]+)", cap.requirement)):
            continue
        name = re.sub("[-_]", "[-_]", parts[1].lower())
        match = report.first_match([rf"<word>{name}(?:==|:? )(\d{{1,4}}(?:\.\d{{1,4}}){{1,3}})"])
        if match and not within(match[1], parts[2]):
            yield (
                Message("breaks-cap", package=parts[1], version=match[1], pin=cap.requirement),
                cap.requirement,
            )


def _driver(explanation: Explanation, gpu: Gpu | None) -> list[Step]:
    setup, build = explanation.setup, explanation.hypothesis.build
    floor = setup.driver_floor(build)[0] if build else None
    update = Step(Message("update-driver-to", floor=floor) if floor else Message("update-driver"))
    older = new_environments(setup, gpu, explanation.hypothesis) if setup.driver else []
    return [update, *_alternatively(older)]


def _drift(signature: Signature, setup: Setup, gpu: Gpu | None) -> list[Step]:
    if signature.pin:
        return [install([signature.pin], signature.installer)]
    return new_environments(setup, gpu, Hypothesis("dependency-drift"), signature.target)


def _libraries(explanation: Explanation) -> Step:
    setup = explanation.setup
    build = _installable(setup, explanation.hypothesis.build) if setup.versions else None
    if not (build and (wanted := _conda_libraries(build))):
        named = [seen.details.get("library", "") for seen in explanation.shown]
        releases = sorted(set(filter(None, map(release_with, [*named, *explanation.hypothesis.absent]))))
        return advice("install-release" if releases else "install-library", setup, releases=releases)
    specs = " ".join(map(quote, wanted))
    return Step(
        Message("install-libraries", build=build_name(build)), (f"conda install -c conda-forge {specs}",)
    )


def _installable(setup: Setup, meant: Build | None) -> Build | None:
    """Find the recipe of the build that the report is about."""
    meant = meant or next(iter(setup.usual()), None)
    if meant is None or setup.framework is None:
        return None
    wanted = (series(meant.version), meant.os)
    same = [
        build
        for build in setup.catalog.builds(setup.framework)
        if build.recipe
        and (series(build.version), build.os) == wanted
        and agree(build.cuda or "0", meant.cuda or "0")
    ]
    return max(
        same,
        key=lambda build: (bool(_conda_libraries(build)), base(build.version) == base(meant.version)),
        default=None,
    )


def _conda_libraries(build: Build) -> list[str]:
    """Spell the recipe's CUDA packages as conda's command line takes them."""
    specs = [spec for spec in build.recipe.conda if spec.startswith(("cud", "libcu"))] if build.recipe else []
    return [re.sub(r" (?=\d)", "=", spec).removesuffix(".*").replace(" ", "") for spec in specs]


def _memory_growth(setup: Setup) -> Iterator[Step]:
    if setting := setup.framework and setup.framework.memory_growth:
        name, value = setting.split("=")
        command = f'$env:{name}="{value}"' if setup.os == "windows" else f"export {setting}"
        yield Step(Message("grow-memory"), (command,))


def _alternatively(steps: list[Step]) -> list[Step]:
    return [replace(step, alternative=True) for step in steps if step.text.key != "nothing-fits"]

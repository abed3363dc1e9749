"""The one verdict on a stack and a host. It does no I/O."""

from collections.abc import Iterable, Iterator
from itertools import permutations

from envgen.compat.drivers import judge_driver
from envgen.compat.kernels import Kernels, judge_kernels
from envgen.model import Build, Finding, Gpu, Host, Stack, Verdict
from envgen.model.rows import first_covering
from envgen.model.versions import meets, within


def judge(stack: Stack, host: Host, also: Iterable[Finding] = ()) -> Verdict:
    """Judge each build on each GPU, then each pair of builds. `also` was found out by other means."""
    everywhere = [*also, *_mismatches(stack)]
    findings = []
    for gpu in host.gpus:
        for build in stack.builds:
            own = [one for one in everywhere if (one.subject or stack.framework) is build]
            findings += [one._replace(subject=build, gpu=gpu) for one in _findings(build, gpu, host, own)]
    return Verdict(stack, tuple(findings))


def runs_on(build: Build, host: Host) -> bool:
    return build.platform is host.platform and not (build.backend == "directml" and host.os == "linux")


def _findings(build: Build, gpu: Gpu, host: Host, also: list[Finding]) -> list[Finding]:
    if obstacle := _obstacle(build, host):
        return [obstacle]
    if build.backend == "directml":
        kernels = Kernels((), f"{build.title} needs no CUDA code: it drives {gpu} through DirectX 12.")
    else:
        kernels = judge_kernels(build, gpu)
    need = judge_driver(build, gpu, host, kernels.ptx_cuda)
    findings = [*kernels.findings, *_ruled(build, gpu, host), *need.findings, *also]
    if build.origin != "local" and gpu.processor not in (None, build.platform.processor):
        known = f"envgen knows only the builds for {build.platform.processor_title}"
        findings = [
            Finding("unknown", "unknown", f"The {gpu.name} comes with an Arm processor, and {known}.")
        ]
    if build.documented and build.documented.guessed:
        text = f"The architectures of {build.title} are not documented; they are inferred."
        findings.append(Finding("works", None, text))
    if any(finding.outcome == "fails" for finding in findings):  # then notes are beside the point
        findings = [finding for finding in findings if finding.outcome != "works"]
    summary = Finding(
        "works", None, kernels.summary, kernels.main_library, is_summary=True, min_driver=need.floor
    )
    return [summary, *findings]


def _obstacle(build: Build, host: Host) -> Finding | None:
    if build.backend == "cpu":
        where = " on PyPI for Windows" if build.os == "windows" and build.origin == "pypi" else ""
        name = f"{build.package} {build.version}".strip()
        return Finding(
            "fails", "cpu-build", f"The build of {name}{where} is for the CPU alone: it has no GPU code."
        )
    if runs_on(build, host):
        return None
    home = build.platform.title
    if build.platform.wsl:
        home = "WSL" if build.backend == "directml" else f"{home} and WSL"
    return Finding("fails", "unknown", f"This build of {build.title} runs only on {home}.")


def _ruled(build: Build, gpu: Gpu, host: Host) -> Iterator[Finding]:
    """Apply the rules, up to the first that fails the build: the later ones would only repeat it."""
    for rule in build.rules:
        if within(str(gpu.capability), rule.gpus) and (host.wsl or not rule.only_wsl):
            text = rule.reason.format(cuda=build.libraries_cuda, cudnn=build.cudnn, gpu=gpu)
            yield Finding(rule.verdict, rule.cause, text, source=rule.source)
            if rule.verdict == "fails":
                return


def _mismatches(stack: Stack) -> Iterator[Finding]:
    for build, other in permutations(stack.builds, 2):
        tie = first_covering(build.product.built_against, build)
        if tie and not meets(other.version, wanted := tie.products.get(other.product.name, "")):
            text = f"{build.title} was compiled against {other.product.name}{wanted}, not {other.version}."
            yield Finding("fails", "extension-mismatch", text, source=tie.source, subject=build)

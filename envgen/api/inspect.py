"""`envgen inspect`: what GPU code a file, a package or an environment holds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from envgen.catalog import Catalog
from envgen.compat.identify import Match, identify
from envgen.errors import InputError
from envgen.inputs.binaries import inspect_path
from envgen.inputs.binaries.inspection import Inspection
from envgen.inputs.binaries.installed import installed_packages
from envgen.inputs.flags import parse_host
from envgen.model import Gpu, Host, Verdict, worst


class Inspected(NamedTuple):
    inspection: Inspection
    verdict: Verdict | None = None  # on the GPU that fares worst
    packages: Mapping[str, Verdict] = {}  # on that GPU


def inspect(path: Path, gpus: Sequence[str], driver: str | None, catalog: Catalog) -> Inspected:
    if driver and not gpus:
        raise InputError("--driver needs --gpu.", "Name the GPU too, or leave out --driver.")
    if not gpus:
        return Inspected(inspect_path(path))
    host, inspection = parse_host(gpus, "linux", driver or None, catalog), inspect_path(path)
    matches = {
        name: identify(one, catalog)[0] for name, one in installed_packages(inspection, catalog).items()
    }
    verdict, packages = max(
        (_judge_all(matches, gpu, host.driver) for gpu in host.gpus), key=lambda pair: pair[0].severity
    )
    return Inspected(inspection, verdict, packages)


def _judge_all(matches: dict[str, Match], gpu: Gpu, driver: str | None) -> tuple[Verdict, dict[str, Verdict]]:
    """The frameworks decide; where there is none, every package does. Each is judged on its own platform."""
    verdicts = {}
    for name, match in matches.items():
        platform = match.build.platform
        verdicts[name] = match.verdict(
            Host(platform, (gpu,), driver, platform.wsl and match.build.backend == "directml")
        )
    frameworks = [one for one in verdicts.values() if one.build.product.kind == "framework"]
    # A CPU-only onnxruntime beside a CUDA torch is usual, and says nothing about the GPU.
    deciding = (
        [one for one in frameworks if one.build.backend != "cpu"] or frameworks or list(verdicts.values())
    )
    others = [
        f"{name} ({one.outcome}): {one.reasons[0]}"
        for name, one in verdicts.items()
        if one not in deciding and one.outcome != "works"
    ]
    return worst(deciding).noting(*others), verdicts

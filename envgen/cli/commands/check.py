"""`envgen check`: judge a combination that the user already has."""

from typing import Annotated

import typer

from envgen.api.check import check
from envgen.catalog import Catalog
from envgen.cli import output
from envgen.model import Verdict


def command(
    gpu: Annotated[
        list[str], typer.Option(metavar="NAME", help="The GPU; repeatable. `auto` asks nvidia-smi.")
    ],
    framework: Annotated[
        str,
        typer.Option(metavar="NAME==VERSION", help="The release that you have, such as torch==1.13.1+cu117."),
    ],
    cuda: Annotated[
        str | None,
        typer.Option(
            metavar="X.Y",
            help="The CUDA that it loads, not the one that nvidia-smi prints. Default: that of PyPI's build.",
        ),
    ] = None,
    cudnn: Annotated[str | None, typer.Option(metavar="X.Y", help="The cuDNN that it loads.")] = None,
    driver: Annotated[str | None, typer.Option(metavar="VERSION", help="The NVIDIA driver.")] = None,
    os: Annotated[
        str, typer.Option(metavar="linux|windows|wsl", help="The system that it runs on.")
    ] = "linux",
    json: output.JsonFlag = False,
) -> int:
    """Say whether a framework release runs on a GPU, and why. It needs no network."""
    verdict, host, alternatives = check(gpu, framework, cuda, cudnn, driver, os, Catalog())
    output.show(
        _as_json(verdict, alternatives), "\n".join(_as_lines(verdict, host.driver, alternatives)), json
    )
    return 1 if verdict.outcome == "fails" else 0


def _as_json(verdict: Verdict, alternatives: list[str]) -> dict[str, object]:
    about = {key: getattr(verdict.build, key) for key in ("package", "version", "cuda")}
    sources = list(filter(None, (verdict.build.basis, *verdict.sources)))
    return verdict.data | about | {"sources": sources, "alternatives": alternatives}


def _as_lines(verdict: Verdict, driver: str | None, alternatives: list[str]) -> list[str]:
    build = verdict.build
    cause = f" ({verdict.cause})" if verdict.cause not in (None, "unknown") else ""
    lines = [f"{verdict.outcome}{cause}: {build.title}", *(f"  {reason}" for reason in verdict.reasons)]
    lines += [f"  Note: {note}" for note in verdict.notes]
    if verdict.runs and verdict.min_driver and not driver:
        lines.append(f"  It needs driver {verdict.min_driver} or newer.")
    sources = ", ".join(filter(None, verdict.sources or (build.basis,)))
    lines.append(f"Evidence: {verdict.evidence}" + (f" ({sources})" if sources else ""))
    return lines + (["Try:", *(f"  {command}" for command in alternatives)] if alternatives else [])

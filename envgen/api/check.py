"""`envgen check`: judge a combination that the user already has."""

from collections.abc import Sequence
from typing import NamedTuple

from envgen.catalog import Catalog
from envgen.compat.identify import Described, judge_described
from envgen.inputs.flags import parse_cuda, parse_cudnn, parse_host, parse_target
from envgen.model import Host, Verdict, worst


class Checked(NamedTuple):
    verdict: Verdict
    host: Host
    alternatives: list[str]  # commands that do better


def check(
    gpus: Sequence[str],
    framework: str,
    cuda: str | None,
    cudnn: str | None,
    driver: str | None,
    os: str,
    catalog: Catalog,
) -> Checked:
    target = parse_target(framework, catalog)
    cuda, cudnn = None if cuda is None else parse_cuda(cuda), None if cudnn is None else parse_cudnn(cudnn)
    host = parse_host(gpus, os, driver, catalog)
    described = Described(target, host.platform, cuda, cudnn)
    verdict = worst(judge_described(described, host._replace(gpus=(gpu,)), catalog) for gpu in host.gpus)
    if verdict.outcome in ("works", "unknown"):
        return Checked(verdict, host, [])
    from envgen.compat.choose import remedies
    from envgen.model import Query

    better = remedies(Query(host, target.any_variant()), catalog, verdict.outcome)
    return Checked(verdict, host, [request.command() for request in better])

"""Work out how to ask Slurm and Kubernetes for one GPU of each type that an image serves."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from envgen.formats.manifest import Job
from envgen.inputs.cluster import hostlist
from envgen.inputs.cluster.groups import Group, Identity
from envgen.inputs.cluster.kubernetes import CAPABILITY_LABELS, WHOLE_GPU
from envgen.inputs.cluster.nodes import Device, Node, Pairs
from envgen.model import Gpu

_LONGEST_EXCLUSION = 500  # characters
_MOST_NAMED_NODES = 20


def plain_jobs(gpus: Iterable[Gpu]) -> tuple[Job, ...]:
    """Give jobs for GPUs that stand in no known node."""
    groups = [Group((), Device(""), Identity(gpu), None, (gpu,)) for gpu in gpus]
    return cluster_jobs(groups, groups)


def cluster_jobs(served: Sequence[Group], cluster: Sequence[Group]) -> tuple[Job, ...]:
    """Give one job for each GPU type among `served`, such that it cannot land elsewhere in `cluster`."""
    types: defaultdict[tuple[Gpu, str, str, Pairs], list[Group]] = defaultdict(list)
    for group in served:
        if gpu := group.identity.gpu:
            types[gpu, group.device.gres, group.device.resource, group.device.selector].append(group)
    with_gpus = [group for group in cluster if group.identity.status != "cpu"]
    jobs = []
    slugs: Counter[str] = Counter()
    for (gpu, *_), groups in types.items():
        device = groups[0].device
        nodes = list({node.name: node for group in groups for node in group.nodes if node.named}.values())
        own = {node.name for node in nodes}
        others = [group for group in with_gpus if any(_is_other(node, own) for node in group.nodes)]
        selector = device.selector or (() if device.resource else _by_capability(gpu))
        slug = _slug(gpu, device)
        slugs[slug] += 1
        contested = any(_selected(group, device, gpu) for group in others)
        reachable = nodes[:_MOST_NAMED_NODES] if contested else nodes
        taints = min((node.taints for node in reachable), key=len, default=())
        jobs.append(
            Job(
                name=slug if slugs[slug] == 1 else f"{slug}--{slugs[slug]}",
                gpu=gpu.name,
                slurm=_slurm_options(groups[0], nodes, others),
                resource=device.resource or WHOLE_GPU,
                selector=dict(selector),
                nodes=tuple(node.name for node in reachable) if contested else (),
                tolerations=tuple(dict.fromkeys((WHOLE_GPU, *taints))),
            )
        )
    return tuple(jobs)


def _slurm_options(group: Group, nodes: Sequence[Node], others: Sequence[Group]) -> dict[Any, str]:
    gres = group.device.gres or "gpu"
    partitions = Counter(partition for node in nodes for partition in node.partitions)
    partition = max(partitions, key=partitions.__getitem__, default="")
    inside = [node for node in nodes if not partition or partition in node.partitions]
    feature = group.identity.feature
    if not all(feature in node.features for node in inside):
        feature = ""
    options = {"gres": f"{gres}:1", "partition": partition, "constraint": feature}
    own = {node.name for node in nodes}
    rivals = (
        node.name
        for other in others
        if gres == "gpu" or other.device.gres in (gres, "") or other.device.problem
        for node in other.nodes
        if _is_other(node, own)
        and (not partition or partition in node.partitions)
        and (not feature or feature in node.features)
    )
    # An inventory that Slurm did not print may lack nodes, so excluding the known ones would not do.
    if group.device.gres and len(exclusion := hostlist.compress(set(rivals))) <= _LONGEST_EXCLUSION:
        options["exclude"] = exclusion
    elif inside:
        options["nodelist"] = inside[0].name  # before 23.02, Slurm wants every node that this names
    return {name: value for name, value in options.items() if value}


def _is_other(node: Node, own: set[str]) -> bool:
    return node.named and node.name not in own


def _by_capability(gpu: Gpu) -> Pairs:
    return tuple(zip(CAPABILITY_LABELS, map(str, gpu.capability), strict=True))


def _selected(other: Group, device: Device, gpu: Gpu) -> bool:
    if device.resource:
        return other.device.resource == device.resource and device.selector in ((), other.device.selector)
    return other.identity.gpu is None or other.identity.gpu.capability == gpu.capability


def _slug(gpu: Gpu, device: Device) -> str:
    name = re.sub(r"^(GeForce|Tesla) ", "", gpu.name).lower()
    profile = re.search(r"\dg\.\d+gb", f"{device.resource} {device.label}".lower())
    return "-".join(re.findall(r"[a-z0-9]+", f"{name} {profile[0] if profile else ''}"))

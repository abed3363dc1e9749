"""Put a plan and its lock into the words that envgen.toml stores."""

from dataclasses import replace
from pathlib import Path

from envgen.catalog import Catalog
from envgen.formats.lockfile import Lock
from envgen.formats.manifest import Asked, Choice, Manifest, Specification
from envgen.formats.record import latest_record, lock_level
from envgen.formats.shipped import Shipped
from envgen.lock.ownership import INSTALL_TOOLS
from envgen.model import Plan, Source, pip_requirement
from envgen.util.quoting import redact


def manifest_of(plan: Plan, lock: Lock, base: str, catalog: Catalog) -> Manifest:
    query, request = plan.query, plan.query.request
    asked = Asked(
        gpus=_lines(*(gpu.name for gpu in query.host.gpus)),
        framework=query.target.text,
        os=query.host.os,
        driver=query.host.driver,
        python=query.python,
        build=query.build,
        requirements=_lines(*(Path(path).as_posix() for path in request.requirements)),
        packages=_lines(*request.packages),
        project=_lines(Path(request.project).as_posix())[0] if request.project else None,
        as_of=request.as_of.isoformat() if request.as_of else None,
        base=base,
    )
    choice, specification = (choice_of(plan, lock, catalog), _specification(plan, lock))
    return Manifest(format=1, request=asked, choice=choice, specification=specification, lock=lock)


def choice_of(plan: Plan, lock: Lock | None, catalog: Catalog) -> Choice:
    build, recipe, requirements = plan.build, plan.stack.recipe, plan.requirements
    records = Shipped(catalog.root).records() if lock else ()
    digest = lock.digest if lock else ""
    capabilities = [gpu.capability for gpu in plan.query.host.gpus]
    failures = [
        f"This lock failed its check on a {run.gpu.name} on {run.date[:10]}."
        for run in (latest_record(records, digest, capability) for capability in capabilities)
        if run and run.gpu and run.failed
    ]
    return Choice(
        build=build.id,
        framework=build.product.name,
        **{key: getattr(build, key) for key in ("package", "version", "backend", "cudnn", "max_glibc")},
        cuda=build.libraries_cuda,
        python=plan.python,
        os=plan.query.host.os,
        min_driver=plan.verdict.min_driver,
        safe_glibc=recipe.min_glibc,
        verdict=plan.verdict.outcome,
        evidence=lock_level(records, digest, capabilities) or plan.stack.evidence,
        reasons=_lines(*plan.reasons),
        warnings=_lines(*failures, *plan.warnings, *requirements.notes),
        alternatives=_lines(*(replace(one, other_flags=()).command() for one in plan.alternatives)),
        provides=tuple(sorted(build.provides)),
        companions=build.companions,
        architectures=_architectures(plan)
        if any(one.name.startswith(("cuda-nvcc", "gxx")) for one in requirements.conda)
        else (),
        caps={
            cap.requirement: _lines(cap.reason)[0] for cap in plan.stack.caps if _binds(cap.requirement, lock)
        },
        omitted={name: _lines(why)[0] for name, why in recipe.omit.items()} | dict(requirements.omitted),
    )


def _specification(plan: Plan, lock: Lock) -> Specification:
    recipe, requirements = plan.stack.recipe, plan.requirements
    addresses: dict[str, str] = {file.name: file.url for file in lock.pip if file.url}
    from_pip = {file.name for file in lock.pip}
    wanted = [
        *recipe.pip,
        *(str(requirement) for requirement in requirements.pip if requirement.name in from_pip),
    ]
    limits = [
        *(cap.requirement for cap in plan.stack.caps),
        *(str(requirement) for requirement in requirements.limits),
    ]
    pip = [f"{name} @ {addresses[name]}" if (name := _name(line)) in addresses else line for line in wanted]
    tools = [
        next((line for line in limits if _name(line) == tool and ";" not in line), tool)
        for tool in INSTALL_TOOLS
    ]
    return Specification(
        conda=_lines(f"python={plan.python}", *tools, *recipe.conda, *map(str, requirements.conda)),
        pip=_lines(*pip, *(line for line in limits if _name(line) in from_pip)),
    )


def _architectures(plan: Plan) -> tuple[str, ...]:
    """List what extensions are compiled for: each GPU, or the nearest below it that this CUDA knows."""
    toolkit = plan.build.cuda_facts.toolkit(plan.build.cuda)
    known = toolkit.capabilities if toolkit else []
    wanted = {gpu.capability for gpu in plan.query.host.gpus}
    targets = sorted({max(below) for gpu in wanted if (below := [one for one in known if one <= gpu])})
    return tuple(f"{target}{'+PTX' if target == targets[-1] else ''}" for target in targets)


def _name(requirement: str) -> str:
    return pip_requirement(requirement, Source()).name


def _binds(cap: str, lock: Lock | None) -> bool:
    return lock is None or lock.has(_name(cap))


def _lines(*texts: str) -> tuple[str, ...]:
    """Make each text one printable line with no credentials, and drop repeats."""
    printable = ("".join(char if char.isprintable() else " " for char in redact(text)) for text in texts)
    return tuple(dict.fromkeys(text.strip() for text in printable))

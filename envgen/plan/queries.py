"""From a request to a plan: read the user's files, and put their pins to the chooser."""

from dataclasses import replace
from pathlib import Path

from envgen.catalog import Catalog
from envgen.compat.choose import choose
from envgen.errors import InputError, Refusal
from envgen.inputs.flags import parse_python, parse_target
from envgen.inputs.requirements.line import git_location, parse_pip_line
from envgen.lock.ownership import without_owned
from envgen.lock.pip.interpreter import Interpreter
from envgen.model import (
    Host,
    Plan,
    Problem,
    Query,
    Request,
    Requirement,
    Requirements,
    Source,
    Target,
    pip_requirement,
    raise_problems,
)
from envgen.model.versions import base, lowest_bound, overlap, series_meets
from envgen.util.quoting import redact

_ALL_PYTHONS = ("2.7", *(f"3.{minor}" for minor in range(4, 40)))


def gather_requirements(request: Request) -> Requirements:
    found = Requirements()
    for path in request.requirements:
        from envgen.inputs.requirements.requirements_file import read_requirements

        found.extend(read_requirements(Path(path)))
    for package in request.packages:
        found.extend(parse_pip_line(package, Source(reason="--with")))
    advice = (
        "is a local path or a checkout that envgen cannot pin. Name a release or git+URL, or use --project."
    )
    raise_problems(
        found.problems
        + [
            Problem(one.source, redact(one.url), advice)
            for one in found.checkouts
            if not git_location(one.url)
        ]
    )
    return found


def query_for(request: Request, host: Host, requirements: Requirements, catalog: Catalog) -> Query:
    """Check each flag, and add the add-ons and the pins that hold on every platform."""
    build = catalog.find_build(request.build) if request.build else None
    if request.framework is not None:
        target = parse_target(request.framework, catalog)
    elif build:
        target = Target.of(build.product, f"=={base(build.version)}")
    else:
        raise InputError("No framework was named.", "Pass --framework, such as tf1, tf2, torch or paddle.")
    allowed = _allowed_pythons(requirements)
    named = [(catalog.product_of(one.name), one.specifier) for one in requirements.pip if not one.marker]
    add_ons = tuple(Target.of(one, specifier) for one, specifier in named if one and one.kind == "add-on")
    only = allowed[0] if len(allowed) == 1 else None
    python = only if request.python is None else parse_python(request.python)
    pins = _pins(target, requirements, None)
    return Query(host, target, python, build.id if build else None, pins, add_ons, request=request)


def plan_for(query: Query, requirements: Requirements, catalog: Catalog) -> Plan:
    plan = choose(query, catalog)
    allowed = _allowed_pythons(requirements)
    if plan.python not in allowed and query.python is None:
        python = next((python for python in plan.stack.pythons if python in allowed), allowed[-1])
        plan = choose(replace(query, python=python), catalog)
    # Pins with markers can be read only now that the Python is known.
    pins = _pins(query.target, requirements, Interpreter(plan.python, plan.build.platform))
    if pins != query.pins:
        plan = choose(replace(plan.query, pins=pins, python=plan.python), catalog)
    if plan.python not in allowed:
        source = next(one.source for one in requirements.conda if one.name == "python")
        plan = replace(
            plan, warnings=(*plan.warnings, f"--python {plan.python} overrides the Python in {source}.")
        )
    return with_requirements(plan, requirements, catalog)


def with_requirements(plan: Plan, requirements: Requirements, catalog: Catalog) -> Plan:
    target = plan.query.target
    added = (
        [pip_requirement(line, Source(reason=target.name)) for line in target.bridge.pip]
        if target.bridge
        else []
    )
    return replace(
        plan, requirements=without_owned(requirements.edited(add=added), plan.build, catalog.packages)
    )


def _pins(target: Target, requirements: Requirements, python: Interpreter | None) -> tuple[Requirement, ...]:
    pins = [
        one._replace(specifier=one.pip_specifier, ecosystem="stack")
        for one in (*requirements.pip, *requirements.limits, *requirements.conda)
        if target.product.owns(one.name)
        and one.specifier
        and not one.gives_way
        and (python.wants(one) if python else not one.marker)
    ]
    if not target.bridge:
        return tuple(pins)
    # Old code pins its own generation, and a bridge is the request to run it on a later one.
    later = f">={lowest_bound(target.bridge.versions)[0]}"
    return tuple(pin for pin in pins if overlap(pin.specifier, later))


def _allowed_pythons(requirements: Requirements) -> list[str]:
    asked = [
        one for one in requirements.conda if one.name == "python" and one.specifier and not one.gives_way
    ]
    allowed = [
        python for python in _ALL_PYTHONS if all(series_meets(python, one.pip_specifier) for one in asked)
    ]
    if not allowed:
        sources = " and ".join(f"{one} ({one.source})" for one in asked)
        raise Refusal(f"No Python meets {sources}.", "Ask for one version, 2.7 or later.")
    return allowed

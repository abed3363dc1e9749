"""Choose the working build and the Python that are nearest to what a project was written for."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta

from envgen.catalog import Catalog
from envgen.compat.choose import choose
from envgen.compat.nearness import Nearness, by_nearness
from envgen.compat.ranking import best, offered, restricted, shortfall
from envgen.inputs.project.dependencies import followed
from envgen.inputs.project.needs import Needs
from envgen.model import Build, Plan, Query, Target
from envgen.model.rows import Names
from envgen.model.versions import meets, numbers, overlap
from envgen.plan.project.ceilings import binding_ceiling, is_over, usable_pythons, with_wheels, without_patch
from envgen.plan.project.departures import departures, project_alternatives, project_refusal

_PYTHON_LAG = timedelta(days=730)  # research code, and its wheels, take up a new Python late


def choose_for_project(needs: Needs, query: Query, catalog: Catalog, day: date | None) -> Plan:
    """Choose under the code's ceilings, and by nearness to what it declares."""
    ceiling, prefer = binding_ceiling(needs, query, catalog), _nearness(needs, query.target, day)
    under = restricted(query, catalog, lambda build: not (ceiling and is_over(build, ceiling)))
    usable = _narrowed(under, catalog, lambda build: usable_pythons(needs, query, build, catalog))
    found = best(usable, catalog, prefer)
    if found is None:
        raise project_refusal(needs, query, ceiling, under, catalog)
    if not (query.python or found.build.preferred):  # a preferred build is the one known to install
        better = best(
            _narrowed(usable, catalog, lambda build: with_wheels(needs, build.pythons, catalog)),
            catalog,
            prefer,
        )
        found = better if better and shortfall(better) <= shortfall(found) else found
    python = query.python or _nearest_python(needs, found.stack.pythons, day, catalog)
    chosen = catalog.find_build(found.build.id)
    plan = replace(choose(replace(query, python=python, among=(chosen,)), catalog), query=query)
    return replace(
        plan,
        warnings=(*departures(needs, plan, ceiling, catalog), *plan.warnings),
        alternatives=tuple(project_alternatives(needs, query, chosen, catalog)),
    )


def _nearness(needs: Needs, target: Target, day: date | None) -> Nearness:
    declared, cuda = needs.declared(target.product.package), needs.declared("cuda")
    wanted = Nearness(cuda=cuda.version if cuda else None)
    if target.bridge:  # the newest release that it works on knows the most GPUs
        return wanted
    return wanted._replace(
        specifier=declared.specifier if declared else "", too_new=_first_after(target.product.released, day)
    )


def _narrowed(query: Query, catalog: Catalog, pythons: Callable[[Build], Names]) -> Query:
    return replace(
        query,
        among=tuple(replace(one, pythons=kept) for one in offered(query, catalog) if (kept := pythons(one))),
    )


def _first_after(released: dict[str, date], day: date | None) -> str | None:
    return next((version for version, first in released.items() if day and first > day), None)


def _nearest_python(needs: Needs, possible: tuple[str, ...], day: date | None, catalog: Catalog) -> str:
    stated = [item for item in needs.declarations if item.name == "python" and "." in item.specifier]
    modern = followed([item for item in stated if overlap(item.specifier, ">=3")], "python")
    says_3 = any(item.name == "python" and overlap(item.specifier, ">=3") for item in needs.declarations)
    # conda-forge's pip for 3.5 is too old for today's wheels.
    pythons = {python for python in possible if numbers(python) >= (3, 6)} or set(possible) - {"2.7"}
    if not pythons or ("2.7" in possible and stated and not says_3):
        return "2.7"
    specifier = without_patch(modern.specifier) if modern else ""
    if (
        day is None
        and not specifier.startswith("==")
        and possible[0] in pythons
        and meets(possible[0], specifier)
    ):
        return possible[0]
    too_new = _first_after(catalog.packages.pythons.python, day and day - _PYTHON_LAG)
    return by_nearness(pythons, Nearness(specifier, too_new))[0]

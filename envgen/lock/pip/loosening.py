"""Let requirements give way, one at a time, each with a note that says why."""

from dataclasses import replace

from envgen.lock.pip.conflict import Conflict, with_source
from envgen.model import Requirement, Requirements, specifier_set


def loosened(requirements: Requirements, conflict: Conflict) -> Requirements | None:
    """Free a preferred pin in the conflict; failing that, drop a limit or an optional package."""
    causes = conflict.requirements
    involved = [cause.name for cause in causes] + [cause.source.parent for cause in causes]
    wanted = [one for name in involved for one in requirements.pip if one.name == name]

    def why(loser: Requirement) -> str:
        others = [cause for cause in causes if (cause.name, cause.source) != (loser.name, loser.source)]
        if pin := _pin(loser):  # backtracking also lists the requirements that the pin meets
            others = [
                one for one in others if one.name != loser.name or pin not in specifier_set(one.specifier)
            ] or others
        clash = "; ".join(map(with_source, others[:4]))
        return f"it clashes with {clash}" if len(causes) > 1 or others else "no such file fits"

    for one in (*wanted, *(limit for limit in requirements.limits if limit.name in involved)):
        if one.gives_way and one.specifier:
            return _freed(requirements, one, why(one))
    # The package that asks is at fault, rather than the one that is asked for.
    for one in reversed(wanted):
        if one.strength == "optional":
            return requirements.edited(
                remove=[one], note=f"{one.source}: {one.name} is left out: {why(one)}."
            )
    return None


def without_needless_builds(requirements: Requirements, names: list[str]) -> Requirements | None:
    """Free the preferred pins that would compile `names`, of which other versions have wheels."""
    pins = [
        one
        for one in (*requirements.pip, *requirements.limits)
        if one.name in names and one.gives_way and one.specifier
    ]
    # A limit comes from the code itself, so it goes only once the pins are gone.
    for pin in [one for one in pins if not one.is_limit] or pins:
        requirements = _freed(requirements, pin, "it has no wheel for this Python, and another version has")
    return requirements if pins else None


def _pin(requirement: Requirement) -> str | None:
    exact = (part.version for part in specifier_set(requirement.specifier) if part.operator in ("==", "~="))
    return next(exact, "").removesuffix(".*") or None


def _freed(requirements: Requirements, pin: Requirement, why: str) -> Requirements:
    free = pin._replace(specifier="", hashes=frozenset(), near=_pin(pin))
    items = [free if one is pin else one for one in requirements.items if not (one is pin and pin.is_limit)]
    return replace(requirements, items=items).edited(note=f"{pin.source}: {pin} was freed: {why}.")

"""The files of `matrices/doctor/`, whose heads explain the fields."""

from pathlib import Path
from typing import Literal

from envgen.catalog.loading import load, load_table
from envgen.model.rows import Cause, DataFile, Names, Outcome, Row

# Best first: a flag, a live environment, a program's output, a person's words, a side effect such as a path.
Basis = Literal["given", "measured", "printed", "typed", "inferred"]
Language = Literal["en", "zh"]


class Pattern(Row, frozen=True, kw_only=True):
    match: Names
    unless: Names = ()
    beside: Names = ()
    framework: str | None = None


class FactRule(Pattern, frozen=True, kw_only=True):
    basis: Basis
    implies: dict[str, str] = {}
    source: str | None = None


class Signature(Pattern, frozen=True, kw_only=True):
    """A known message."""

    id: str
    kind: Literal["error", "warning", "hint", "symptom", "general"]
    causes: tuple[Cause, ...]
    says: str
    sources: Names
    advice: Names = ()
    verdicts: tuple[Outcome, ...] = ("fails",)
    stated: tuple[Cause, ...] = ()
    otherwise: Cause | None = None
    only_if_fitting: bool = False
    summary: str | None = None
    likely: bool = False
    typical: bool = False
    decisive: bool = False
    compiler: bool = False
    often_harmless: bool = False
    pin: str | None = None
    installer: Literal["pip", "conda"] = "pip"
    target: str | None = None


class _Facts(DataFile, frozen=True):
    parts: dict[str, str]
    whose: tuple[FactRule, ...]
    rule: tuple[FactRule, ...]


class _Messages(DataFile, frozen=True):
    message: dict[str, dict[Language, str]]
    commands: dict[str, Names]


class Diagnostics:
    def __init__(self, folder: Path) -> None:
        facts, messages = load(folder / "facts.toml", _Facts), load(folder / "messages.toml", _Messages)
        self.parts, self.framework_rules, self.fact_rules = facts.parts, facts.whose, facts.rule
        self.messages, self.commands = messages.message, messages.commands
        paths = (folder / f"{name}.toml" for name in ("signatures", "program", "drift", "general"))
        self.signatures = [one for path in paths for one in load_table(path, "signature", list[Signature])]

"""One self-contained page: pick a GPU and a framework, and copy the command."""

from collections.abc import Sequence
from itertools import groupby

from envgen.catalog import Catalog
from envgen.compat.choose import choose
from envgen.errors import Refusal
from envgen.model import Query, Target
from envgen.model.rows import System
from envgen.outputs.engine import render
from envgen.outputs.folder_files import EVIDENCE_MEANINGS
from envgen.report.badge import Counts
from envgen.report.table import BuildRow, columns, desktop_gpus
from envgen.util.quoting import quote

SYSTEMS: tuple[System, ...] = ("linux", "windows", "wsl")


def table_page(rows: Sequence[BuildRow], counts: Counts, catalog: Catalog) -> str:
    cards = columns(catalog)
    targets = [Target(name, one) for one in catalog.frameworks for name in sorted(one.presets) or [one.name]]
    # The page only looks answers up, so that it can never disagree with `make`.
    answers = {
        f"{gpu.capability} {target.name} {system}": _answer(
            Query(catalog.host(system, (gpu,)), target), rows, catalog
        )
        for gpu in cards
        for target in targets
        for system in SYSTEMS
    }
    gpus = [
        (
            f"{catalog.gpus.architecture(capability)} ({capability})",
            [(gpu.name, quote(gpu.name), capability) for gpu in group],
        )
        for capability, group in groupby(reversed(desktop_gpus(catalog)), lambda gpu: gpu.capability)
    ]
    return render(
        "report/page.html.j2",
        answers=answers,
        capabilities=[gpu.capability for gpu in cards],
        counts=counts,
        generations=[
            (name, len(list(group))) for name, group in groupby(cards, lambda gpu: gpu.architecture)
        ],
        gpus=gpus,
        meanings=EVIDENCE_MEANINGS,
        rows=rows,
        systems=SYSTEMS,
        targets=[target.name for target in targets],
    )


def _answer(query: Query, rows: Sequence[BuildRow], catalog: Catalog) -> dict[str, object]:
    try:
        plan = choose(query, catalog)
    except Refusal as refusal:
        return {
            "verdict": "fails",
            "title": "Nothing fits",
            "notes": [refusal.message],
            "commands": refusal.alternatives,
        }
    locked = (row for row in rows if (row.build.id, row.python) == (plan.build.id, plan.python))
    cell = next((cell for row in locked for cell in row.cells if cell.gpu in query.host.gpus), None)
    evidence = cell.evidence if cell else plan.stack.evidence
    facts = [f"Driver {plan.verdict.min_driver} or newer."] if plan.verdict.min_driver else []
    facts += [f"It failed its test on a {cell.tested_on}."] if cell and cell.run_failed else []
    return {
        "verdict": plan.verdict.outcome,
        "title": f"{plan.build.title}, Python {plan.python}",
        "notes": [*facts, f"Evidence: {evidence} ({EVIDENCE_MEANINGS[evidence]}).", *plan.warnings],
        "commands": [query.command()],
    }

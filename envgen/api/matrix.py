"""`envgen matrix`: builds against GPU generations."""

import json

from envgen.catalog import Catalog
from envgen.inputs.flags import parse_target
from envgen.report.badge import Counts
from envgen.report.ledger import Ledger
from envgen.report.page import table_page
from envgen.report.table import build_rows, columns
from envgen.report.table_text import table_data, table_markdown, table_text


def matrix(
    ledger: Ledger, framework: str | None, form: str, catalog: Catalog
) -> tuple[dict[str, object], str]:
    """Give the table as data, and in the format named."""
    target = parse_target(framework, catalog) if framework else None
    installable = [build for build in catalog.builds(target.product) if build.recipe] if target else []
    rows = [row for row in build_rows(ledger, catalog, installable) if not target or target.admits(row.build)]
    data = table_data(rows)
    if form in ("text", "markdown"):
        return data, (table_text if form == "text" else table_markdown)(rows, columns(catalog))
    return data, json.dumps(data, indent=2) + "\n" if form == "json" else table_page(
        rows, Counts.of(ledger), catalog
    )

"""`envgen badge`: count the installed and the GPU-tested environments."""

from envgen.report.badge import Counts, badge_endpoint, badge_svg
from envgen.report.ledger import Ledger


def badge(ledger: Ledger, form: str) -> tuple[Counts, str]:
    counts = Counts.of(ledger)
    return counts, badge_svg(counts) if form == "svg" else badge_endpoint(counts)

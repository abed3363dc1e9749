"""What both halves of a lock are given."""

from datetime import date
from typing import NamedTuple

from envgen.catalog import Catalog
from envgen.formats.lockfile import Lock
from envgen.model import Stack
from envgen.net.registries import Registries


class LockTask(NamedTuple):
    stack: Stack
    registries: Registries
    catalog: Catalog
    previous: Lock | None = None  # whose versions are kept where possible
    as_of: date | None = None

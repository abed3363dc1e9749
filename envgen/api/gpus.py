"""`envgen gpus`: look a GPU up."""

from envgen.catalog import Catalog
from envgen.inputs.machine.nvidia_smi import resolve_gpus
from envgen.model import Gpu


def gpus(name: str | None, catalog: Catalog) -> tuple[tuple[Gpu, ...], str | None]:
    """Give the GPU named, or every one with no name; for `auto`, this machine's, with its driver."""
    return (catalog.gpus.all(), None) if name is None else resolve_gpus([name], catalog)

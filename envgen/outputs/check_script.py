"""check_gpu.py, as text."""

from envgen.catalog import Catalog
from envgen.formats.manifest import Manifest
from envgen.model import Product
from envgen.model.rows import Backend
from envgen.outputs.engine import render


def check_script_for(manifest: Manifest, catalog: Catalog) -> str:
    choice = manifest.choice
    return render_check(catalog.product(choice.framework), choice.backend, choice.build)


def render_check(framework: Product, backend: Backend, build: str | None) -> str:
    return render("check_gpu.py.j2", framework=framework, backend=backend, build=build)

"""The shipped catalog, and short ways to ask it."""

from envgen.catalog import Catalog
from envgen.compat.judge import judge
from envgen.formats.shipped import Shipped
from envgen.inputs.flags import parse_target
from envgen.model import Stack

CATALOG = Catalog()
GPUS = CATALOG.gpus
SHIPPED = Shipped(CATALOG.root)
FRAMEWORKS = [product.name for product in CATALOG.frameworks]


def builds_of(framework=None):
    names = [framework] if framework else FRAMEWORKS
    return [build for name in names for build in CATALOG.builds(CATALOG.products[name])]


def target_of(text):
    return parse_target(text, CATALOG)


def judge_alone(build, gpu, driver=None, os="linux"):
    return judge(Stack((build,)), CATALOG.host(os, (gpu,), driver))

"""A framework, an add-on and a platform that exist nowhere in envgen's code."""

import json
import shutil

import pytest
from known import CATALOG, GPUS
from standins import wheel

from envgen import Network, Refusal, Request, make
from envgen.api.check import check
from envgen.api.needs import needs
from envgen.catalog import Catalog
from envgen.compat.judge import judge
from envgen.formats.manifest import read_manifest
from envgen.lock.pip.interpreter import Interpreter
from envgen.model.build import Stack

ACME = """
format = 1
title = "Acme"
packages = ["acme"]
imports = ["acme"]
check = "def framework_version():\\n    return 'from the data'"

[presets.acme1]
versions = ">=1,<2"

[presets.acme2]
versions = ">=2,<3"

[[declared]]
package = "acme"
releases = ["1.0.0", "2.0.0"]
platform = ["linux"]
cuda = { "12.1" = "" }
pythons = ["3.11"]
source = "invented"

[[architectures]]
version = "<2"
sass = "70 80"
source = "invented"

[[architectures]]
sass = "80 90"
source = "invented"

[[recipes]]
pip = ["acme=={version}"]
indexes = [{ kind = "index", url = "INDEX", packages = ["acme"] }]
"""
ACME_OPS = """
format = 1
title = "Acme's operations"
kind = "add-on"
packages = ["acme-ops"]

[[declared]]
package = "acme-ops"
releases = ["0.1.0", "0.2.0"]
platform = ["linux"]
cuda = { "12.1" = "" }
pythons = ["3.11"]
source = "invented"

[[architectures]]
sass = "80"
source = "invented"

[[built_against]]
version = "<0.2"
products = { acme = "==1.0" }
source = "invented"

[[built_against]]
products = { acme = "==2.0" }
source = "invented"

[[recipes]]
pip = ["acme-ops=={version}"]
indexes = [{ kind = "index", url = "INDEX", packages = ["acme-ops"] }]
"""
RISCV = """
[[platforms]]
name = "linux-riscv64"
title = "Linux"
os = "linux"
processor = "riscv64"
subdir = "linux-riscv64"
wheel_tag = "linux_riscv64"
glibc = "2.39"
virtual_packages = { __unix = "0" }
markers = { sys_platform = "linux", platform_machine = "riscv64" }
micromamba = "bin/micromamba"
install_script = "install.sh"
shell = ["sh"]
library_path = "LD_LIBRARY_PATH"
image_platform = "linux/riscv64"
cuda_target = "riscv64-linux"
"""


def edit(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


@pytest.fixture
def matrices(tmp_path, host):
    root = shutil.copytree(CATALOG.root, tmp_path / "matrices")
    for name, version in [("acme", "1.0.0"), ("acme", "2.0.0"), ("acme-ops", "0.1.0"), ("acme-ops", "0.2.0")]:
        host.add(wheel(name, version))
    for name, text in {"acme": ACME, "acme-ops": ACME_OPS}.items():
        (root / "products" / f"{name}.toml").write_text(text.replace("INDEX", f"{host.url}/simple/"))
    return root


def chosen(matrices, gpu, framework, *packages):
    request = Request(gpus=[gpu], framework=framework, packages=packages)
    return make(request, dry_run=True, catalog=Catalog(matrices))


def test_an_invented_framework_is_chosen_judged_and_found_in_a_project(matrices, tmp_path):
    catalog = Catalog(matrices)
    assert chosen(matrices, "A100", "acme").build == "acme-2.0.0-cu121-linux"
    assert chosen(matrices, "V100", "acme").build == "acme-1.0.0-cu121-linux"
    verdict, _, alternatives = check(["H100"], "acme==1.0.0", None, None, None, "linux", catalog)
    assert (verdict.cause, alternatives) == ("gpu-too-new", ["envgen make --gpu H100 --framework acme2"])
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "train.py").write_text("import acme\nacme.fit()\n")
    assert needs(tmp_path / "project", catalog)[0]["framework"] == "acme"


def test_an_invented_add_on_is_chosen_with_its_framework_and_judged_beside_it(matrices):
    assert chosen(matrices, "A100", "acme", "acme-ops").version == "2.0.0"
    assert chosen(matrices, "A100", "acme", "acme-ops==0.1.0").version == "1.0.0"
    with pytest.raises(Refusal, match=r"acme-ops .* has no code for the H100"):
        chosen(matrices, "H100", "acme", "acme-ops")
    catalog = Catalog(matrices)
    (_, framework), (add_on, _) = (catalog.builds(catalog.products[name]) for name in ("acme", "acme-ops"))
    verdict = judge(Stack((framework, add_on)), catalog.host("linux", (GPUS.find("A100"),)))
    assert (verdict.cause, verdict.decisive.subject) == ("extension-mismatch", add_on)


@pytest.mark.network
def test_they_are_locked_and_written(matrices, tmp_path):
    request = Request(gpus=["A100"], framework="acme1", packages=["acme-ops"])
    folder = make(request, tmp_path / "out", catalog=Catalog(matrices)).folder
    locked = {file.name: file.version for file in read_manifest(folder).lock.pip}
    assert (locked["acme"], locked["acme-ops"]) == ("1.0.0", "0.1.0")
    assert "from the data" in (folder / "check_gpu.py").read_text()


def test_an_invented_platform_is_implied_by_its_gpu_and_reaches_every_output(matrices, tmp_path):
    with (matrices / "platforms.toml").open("a") as file:
        file.write(RISCV)
    edit(matrices / "gpus.toml", "processors.aarch64", 'processors.riscv64 = ["A30"]\nprocessors.aarch64')
    edit(matrices / "products/acme.toml", '["linux"]', '["linux", "linux-riscv64"]')
    lock = json.loads((matrices / "locks/torch-2.0.1-cu117-linux-py3.11.json").read_text())
    lock["platform"] = "linux-riscv64"
    (matrices / "locks/acme-2.0.0-cu121-linux-riscv64-py3.11.json").write_text(json.dumps(lock))
    catalog, request = Catalog(matrices), Request(gpus=["A30"], framework="acme", jobs=True)
    result = make(request, tmp_path / "out", network=Network(offline=True), catalog=catalog)
    assert (result.build, result.verdict) == ("acme-2.0.0-cu121-linux-riscv64", "works")
    assert '"Linux riscv64"' in (result.folder / "install.sh").read_text()
    assert "kubernetes.io/arch: riscv64" in (result.folder / "check-a30.job.yaml").read_text()
    python = Interpreter("3.11", catalog.platforms["linux-riscv64"])
    assert python.rank("a-1-cp311-cp311-manylinux_2_39_riscv64.whl") is not None
    assert python.rank("a-1-cp311-cp311-manylinux_2_28_x86_64.whl") is None
    with pytest.raises(Refusal):
        chosen(matrices, "A30", "torch")

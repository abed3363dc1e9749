import json

from envgen.catalog import Catalog
from envgen.catalog.gpus.chips import Chips, GeneratedGpus
from envgen.measure.gpus import main

PCI_IDS = """#\tVersion: 2030.01.02
1002  Another maker
\t2204  GA102 [GeForce RTX 3090 Ti]
10de  NVIDIA Corporation
\t0fc5  GK107 [GeForce GT 1030]
\t1247  GF116M [GeForce GT 555M/635M]
\t1aef  GA102 High Definition Audio Controller
# A comment
\t2204  GA102 [GeForce RTX 3090]
\t\t147d 10de  A board
\t2520  GA106M [GeForce RTX 3060 Mobile / Max-Q]
\t25b6  GA107GL [A2 / A16]
\t3000  GR100 [Reserved Dev ID A]
10df  The next maker
\t2684  AD102 [GeForce RTX 4090]
"""
README = """The modules, version 600.1.2.

| Product Name | PCI ID |
| ------------ | ------ |
| NVIDIA A16   | 25B6 10DE 14A9 |
"""


def test_only_nvidias_gpus_are_kept(tmp_path):
    (tmp_path / "pci.ids").write_text(PCI_IDS, encoding="utf-8")
    (tmp_path / "README.md").write_text(README, encoding="utf-8")
    assert main([str(tmp_path / "pci.ids"), str(tmp_path / "README.md"), "-o", str(tmp_path / "out")]) == 0
    table = json.loads((tmp_path / "out").read_bytes())
    assert table["devices"] == {
        "0fc5": "GK107",
        "1247": "GF116 GeForce GT 555M",
        "2204": "GA102 GeForce RTX 3090",
        "2520": "GA106 GeForce RTX 3060 Laptop",
        "25b6": "GA107 A16",
    }
    assert list(table["models"]) == ["3060", "3090", "555m", "635m", "a16"]
    assert "2030.01.02" in table["sources"][0]
    assert "600.1.2" in table["sources"][1]


def test_files_in_the_wrong_order_are_refused(tmp_path, capsys):
    (tmp_path / "README.md").write_text(README, encoding="utf-8")
    assert main([str(tmp_path / "README.md")] * 2 + ["-o", str(tmp_path / "out")]) == 2
    assert "pci.ids first" in capsys.readouterr().err


def test_a_product_added_to_the_reviewed_file_is_filed_under_its_model():
    reviewed = Catalog().reviewed_gpus
    reviewed.products["GeForce RTX 5080 SUPER"] = "GB203"
    table = Chips(reviewed, GeneratedGpus(1, (), {}, {}))
    assert table.models["5080"] == {"GeForce RTX 5080 SUPER": ["GB203"]}

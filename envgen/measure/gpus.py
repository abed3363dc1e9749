"""Generate `matrices/gpus.json` from the PCI ID Project's list and NVIDIA's table of supported GPUs."""

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from envgen.catalog import Catalog
from envgen.catalog.gpus.words import model_of
from envgen.errors import EnvgenError, InputError
from envgen.util.paths import MATRICES
from envgen.util.text import read_text

_VENDOR = re.compile(r"^10de .*\n((?:[\t#].*\n)+)", re.MULTILINE)
_DEVICE = re.compile(r"^\t([0-9a-f]{4})  ([A-Z]{2}\d\d[\dAB])([^\[\n]*)(?:\[(.*)\])?", re.MULTILINE)
_DRIVER_ROW = re.compile(r"^\| *(\S.*?) *\| *([0-9A-F]{4})\b", re.MULTILINE)
_NOT_A_GPU = re.compile(r"Audio|USB|NVSwitch|bridge|PCIe host")
_UNSOLD = re.compile(r"Sample|USM|vGPU|SKU|DRIVE|Stella|Matrox|Provider|Spark")
_LAPTOP = re.compile(r"\b(?:Mobile|Laptop|with Max-Q)\b|Max-Q(?! Workstation)")
# A product's line, model and grade. What follows is board, memory and revision.
_PRODUCT = re.compile(
    r"""(?:HGX\ )?
    (?P<name>(?:(?:GeForce|Quadro|Tesla|GRID|NVS|CMP|GTX|GTS|GT|RTX|PRO)\ )*
      (?:(?:[ABCHKLMPTV]|AX|GB|GH|GP|GV|MX|PG)\d+|(?<=\ )\d{3,4}|(?<=CMP\ )\d\d(?=H))
      (?:[A-Z]{1,2}m?|[a-z]{1,2}|\ [AD])?(?:\ Ti)?(?:\ SUPER)?)(?![A-Za-z0-9])""",
    re.VERBOSE,
)


def generate(pci_ids: str, driver_readme: str) -> dict[str, object]:
    reviewed = Catalog().reviewed_gpus
    chips = {chip for row in reviewed.capabilities for chip in row.chips}
    vendor = _VENDOR.search(pci_ids)
    driver_rows = _DRIVER_ROW.findall(driver_readme)
    if not vendor or not driver_rows:
        raise InputError("The files hold no NVIDIA GPUs.", "Give pci.ids first, then the driver's README.md.")
    driver_labels = defaultdict(list)
    for label, device in driver_rows:
        driver_labels[device.lower()].append(label.removeprefix("NVIDIA "))

    devices = {}
    models: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for device, chip, remark, label in _DEVICE.findall(vendor[1]):
        if chip not in chips or _NOT_A_GPU.search(remark + label):
            continue
        # The driver knows what was sold under an id; pci.ids also holds what was only planned.
        labels = [] if device in reviewed.misnamed else driver_labels.get(device) or [label]
        names = [name for text in labels for name in _product_names(text, mobile_chip="M" in remark[:3])]
        for name in names:
            models[str(model_of(name))][name].add(chip)
        titled = [name for name in reviewed.products if _letters(name) in map(_letters, [label, *labels])]
        named_alike = [name for name in names if name in _product_names(label, "M" in remark[:3])]
        devices[device] = " ".join([chip, *(named_alike or names or titled)[:1]])
    return {
        "format": 1,
        "sources": [
            f"pci.ids {_version(pci_ids)}, by the PCI ID Project (pciutils/pciids), BSD-3-Clause",
            f"NVIDIA/open-gpu-kernel-modules {_version(driver_readme)}, README.md, MIT",
        ],
        "devices": devices,
        "models": {key: {name: sorted(on) for name, on in names.items()} for key, names in models.items()},
    }


def _product_names(label: str, mobile_chip: bool) -> Iterator[str]:
    """Give each product in a label such as `GeForce GT 555M/635M` or `RTX 2000 / 2000E Ada Generation`."""
    if _UNSOLD.search(label):
        return
    label = label.replace("Geforce", "GeForce").replace("Super", "SUPER").replace("0Ti", "0 Ti")
    ending = "".join(f" {word}" for word in ("Ada", "Blackwell") if word in label)
    # An M in the model already says so.
    laptop = (mobile_chip or _LAPTOP.search(label)) and not re.search(r"\d[MA]X?\b|MX\d", label)
    line = ""
    for part in label.split("/"):
        part = part.strip()
        if re.match(r"\d{3}(?!G)|[CM]\d{4}", part):
            part = line + part
        elif part.startswith("GT "):
            part = f"GeForce {part}"
        if product := _PRODUCT.match(part):
            name = product["name"]
            line = re.sub(r"\S*\d.*", "", name)
            yield name + ending + (" Laptop" if laptop else "")


def _letters(name: str) -> str:
    return re.sub(r"\W", "", name).lower()


def _version(text: str) -> str:
    found = re.search(r"[Vv]ersion:? (\d+(?:\.\d+)+)", text)
    return found[1] if found else "(version not stated)"


def _one_entry_a_line(table: dict[str, object]) -> str:
    sections = []
    for key, value in sorted(table.items()):
        text = json.dumps(value)
        if isinstance(value, dict):
            rows = (f'  "{name}": {json.dumps(row, sort_keys=True)}' for name, row in sorted(value.items()))
            text = "{\n" + ",\n".join(rows) + "\n }"
        sections.append(f' "{key}": {text}')
    return "{\n" + ",\n".join(sections) + "\n}\n"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m envgen.measure.gpus", description=__doc__)
    parser.add_argument("pci_ids", type=Path, help="pci.ids, from pciutils/pciids")
    parser.add_argument("driver_readme", type=Path, help="README.md, from NVIDIA/open-gpu-kernel-modules")
    parser.add_argument("-o", "--output", type=Path, default=MATRICES / "gpus.json")
    options = parser.parse_args(arguments)
    try:
        table = generate(read_text(options.pci_ids), read_text(options.driver_readme))
    except EnvgenError as error:
        print(error.text, file=sys.stderr)
        return error.status
    options.output.write_text(_one_entry_a_line(table), encoding="utf-8", newline="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""`--gpu auto`, against a stand-in nvidia-smi."""

import os
import sys

import pytest
from known import CATALOG

from envgen.errors import ExternalError, InputError
from envgen.inputs.machine import nvidia_smi

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the stand-in is a script")

STAND_IN = """#!{python}
import sys
fields = sys.argv[1].removeprefix("--query-gpu=").split(",")
gpus = {gpus!r}
for field in fields:
    if field not in gpus[0]:
        print(f'Field "{{field}}" is not a valid field to query.')
        sys.exit(2)
for gpu in gpus:
    print(", ".join(gpu[field] for field in fields), end="\\r\\n")
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(script, folder=tmp_path):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "nvidia-smi").write_text(script, encoding="utf-8")
        (folder / "nvidia-smi").chmod(0o755)

    return write


def answering(*gpus):
    fields = ("name", "pci.device_id", "driver_version", "compute_cap")
    return STAND_IN.format(python=sys.executable, gpus=[dict(zip(fields, gpu, strict=False)) for gpu in gpus])


def found(*names):
    gpus, driver = nvidia_smi.resolve_gpus(names, CATALOG)
    return [(gpu.name, str(gpu.capability)) for gpu in gpus], driver


def test_each_kind_of_gpu_is_given_once_with_the_driver(install):
    a100 = ("NVIDIA A100-SXM4-40GB", "0x20B010DE", "535.104.05", "8.0")
    install(answering(a100, a100, ("Tesla T4", "0x1EB810DE", "535.104.05", "7.5")))
    assert found("AUTO", "t4") == ([("A100", "8.0"), ("Tesla T4", "7.5")], "535.104.05")


def test_the_driver_outranks_the_table(install):
    install(answering(("NVIDIA Graphics Device", "0x7FFF10DE", "700.1", "14.0")))
    assert found("auto") == ([("sm_140", "14.0")], "700.1")


def test_an_old_driver_without_compute_cap_is_read_by_pci_id(install):
    install(answering(("GeForce GT 730", "0x128710DE", "390.157")))
    assert found("auto") == ([("GeForce GT 730 (GK208)", "3.5")], "390.157")


def test_fields_that_the_driver_withholds(install):
    install(answering(("GeForce GTX 1080", "[N/A]", "531.14", "[N/A]")))
    assert found("auto") == ([("GeForce GTX 1080", "6.1")], "531.14")


def test_the_folder_of_old_windows_drivers_is_searched(install, tmp_path, monkeypatch):
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Programs"))
    install(answering(("Tesla K80", "0x102D10DE", "411.31")), tmp_path / "Programs/NVIDIA Corporation/NVSMI")
    assert found("auto") == ([("Tesla K80", "3.7")], "411.31")


def test_a_broken_driver_is_quoted(install):
    install("#!/bin/sh\necho 'Failed to initialize NVML: Driver/library version mismatch'\nexit 18\n")
    with pytest.raises(InputError, match="version mismatch"):
        found("auto")


def test_a_hung_driver_is_given_up_on(install, monkeypatch):
    monkeypatch.setattr(nvidia_smi, "TIMEOUT_SECONDS", 0.2)
    install(f"#!{sys.executable}\nimport time\ntime.sleep(30)\n")
    with pytest.raises(ExternalError, match="no answer"):
        found("auto")


@pytest.mark.skipif(os.access("/usr/lib/wsl/lib/nvidia-smi", os.X_OK), reason="WSL has the real one")
def test_without_nvidia_smi_the_user_is_asked_for_a_name(install, envgen):
    outcome = envgen("gpus", "auto")
    assert outcome.status == 2
    assert "Name the GPU instead" in outcome.err
    assert found("3090") == ([("GeForce RTX 3090", "8.6")], None)

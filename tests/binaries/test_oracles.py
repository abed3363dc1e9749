"""Compare the reader with NVIDIA's own tools, on fresh samples and on real packages."""

import re
import shutil
import subprocess
import zipfile
from collections import Counter

import pytest

from envgen.inputs.binaries import inspect_path
from envgen.net.registries import Registries

NVCC, CUOBJDUMP = shutil.which("nvcc"), shutil.which("cuobjdump")
needs_nvcc = pytest.mark.skipif(not NVCC, reason="needs nvcc 12.9 or newer")
needs_cuobjdump = pytest.mark.skipif(not CUOBJDUMP, reason="needs cuobjdump")
KERNEL = (
    '__global__ void twice(float *x) { *x *= 2; }\nextern "C" void run(float *x) { twice<<<1, 1>>>(x); }\n'
)
SHARED = ["-shared", "-Xcompiler", "-fPIC"]
SUFFIXED = [
    f"-gencode=arch=compute_{name},code=[sm_{name},compute_{name}]" for name in ("90a", "100f", "120")
]
RECIPES = {
    "suffixes": ([*SHARED, *SUFFIXED], ["90a", "100f", "120"], ["90a", "100f", "120"]),
    "compressed": (["-c", "-arch=sm_86", "-Xfatbin=--compress-all", "-compress-mode=size"], ["86"], ["86"]),
    "device link": ([*SHARED, "-rdc=true", "-arch=sm_80"], ["80"], []),
    "link-time IR": (["-dc", "-gencode=arch=compute_80,code=[sm_80,lto_80]"], ["80"], []),
}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def listed_by_cuobjdump(path):
    listing = output_of(CUOBJDUMP, str(path))
    return [
        dict(Counter(re.findall(rf"Fatbin {kind} code:\n=+\narch = sm_(\w+)", listing)))
        for kind in ("elf", "ptx")
    ]


def listed_by_envgen(path):
    [binary] = inspect_path(path).binaries
    library = binary.library(binary.registered)
    return [library.sass, library.ptx]


def compile_sample(folder, flags):
    (folder / "kernel.cu").write_text(KERNEL, "utf-8")
    output_of(NVCC, *flags, "-o", str(folder / "kernel.so"), str(folder / "kernel.cu"))
    return folder / "kernel.so"


@pytest.fixture(scope="module", params=RECIPES)
def compiled(request, tmp_path_factory):
    flags, *expected = RECIPES[request.param]
    return compile_sample(tmp_path_factory.mktemp("nvcc"), flags), expected


@needs_nvcc
def test_it_finds_what_nvcc_was_asked_for(compiled):
    path, expected = compiled
    assert [list(counts) for counts in listed_by_envgen(path)] == expected


@needs_nvcc
@needs_cuobjdump
def test_it_agrees_with_cuobjdump_on_samples(compiled):
    assert listed_by_envgen(compiled[0]) == listed_by_cuobjdump(compiled[0])


@needs_nvcc
def test_an_extension_is_judged_without_its_link_stub(tmp_path, envgen):
    path = compile_sample(tmp_path, [*SHARED, "-arch=sm_80"])
    answers = {gpu: envgen("inspect", path, "--gpu", gpu, "--json").json for gpu in ("T4", "A100", "H100")}
    assert [answer["verdict"] for answer in answers.values()] == ["fails", "works", "jit"]
    assert f"release {answers['A100']['cuda']}," in output_of(NVCC, "--version")


def download(folder, package, filename):
    registries = Registries()
    [file] = [file for file in registries.index.files(package) if re.search(filename, file.filename)]
    registries.http.download(file.url, folder / file.filename, file.sha256)
    return folder / file.filename


@pytest.mark.network
@needs_cuobjdump
def test_it_agrees_with_cuobjdump_on_a_real_wheel(tmp_path):
    path = download(tmp_path, "jax-cuda12-plugin", r"-0\.4\.30-cp311-.*x86_64")
    coded = [binary for binary in inspect_path(path).binaries if binary.registered]
    assert coded
    with zipfile.ZipFile(path) as archive:
        for binary in coded:
            library = binary.library(binary.registered)
            assert [library.sass, library.ptx] == listed_by_cuobjdump(archive.extract(binary.path, tmp_path))


@pytest.mark.network
def test_a_real_windows_wheel(tmp_path):
    inspection = inspect_path(download(tmp_path, "cupy-cuda102", r"-9\.6\.0-cp39-.*win_amd64"))
    assert (inspection.os, inspection.cuda) == ("windows", "10.2")
    assert "cublas64_10.dll" in {name for library in inspection.libraries for name in library.needs}
    assert any("75" in library.sass or "70" in library.sass for library in inspection.libraries)

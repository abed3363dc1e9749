"""Hold the sourced rules against the measured cuBLAS, cuDNN and cuFFT that builds are locked with."""

import re
from functools import cache

import pytest
from known import CATALOG, FRAMEWORKS, GPUS, builds_of, judge_alone

from envgen.catalog.measurements import read_measurements
from envgen.compat.coverage import vendor_coverage

CAPABILITIES = "3.0 3.5 3.7 5.0 5.2 6.0 6.1 7.0 7.5 8.0 8.6 8.9 9.0 10.0 10.3 12.0"
MAIN = re.compile(r"(lib)?(cublas(lt)?|cufft|cudnn(_(ops|cnn)(_infer|_train)?|_engines_precompiled)?)[\d._]")
PIN = re.compile(r"(nvidia-cu[\w-]+|cudatoolkit|cudnn)(?: ?\(?==| )(\d+(?:\.\d+)+)")


def measured(name):
    return read_measurements(CATALOG.root / "measured" / f"{name}.json")


NVIDIA = [record for name in ("cublas", "cudnn", "cufft", "cudatoolkit") for record in measured(name)]


@cache
def main_libraries(package, version, os):
    return [
        library
        for record in NVIDIA
        if (record.package, record.platform) == (package, os)
        and any(f"{release.version}.".startswith(f"{version}.") for release in record.releases)
        for library in (row.library for row in record.libraries)
        if library.groups and MAIN.match(library.path.rpartition("/")[2].lower())
    ]


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_no_build_works_on_a_gpu_that_its_libraries_lack(framework):
    required = {record.filename: record.requires for record in measured(framework)}
    gpus = [GPUS.find(capability) for capability in CAPABILITIES.split()]
    compared, wrong = 0, set()
    for build in (build for build in builds_of(framework) if build.recipe):
        own = required.get(build.basis, []) if framework == "torch" else []
        pins = filter(None, map(PIN.match, (*build.recipe.pip, *build.recipe.conda, *own)))
        libraries = [(pin[0], one) for pin in pins for one in main_libraries(*pin.groups(), build.os)]
        for gpu in gpus if libraries else ():
            compared += 1
            lacking = [pin for pin, one in libraries if vendor_coverage(one, gpu.capability) == "none"]
            if lacking and judge_alone(build, gpu, os=build.os).outcome in ("works", "jit"):
                wrong |= {f"{build.id} on {gpu.capability}: {pin}" for pin in lacking}
    assert compared and sorted(wrong) == []

import os
import subprocess
from dataclasses import replace

import pytest
from known import CATALOG, GPUS
from msgspec import structs
from standins import sha256, wheel

from envgen import Request
from envgen.api.make import render_plan
from envgen.model.build import Stack
from envgen.model.requirement import Requirements
from envgen.model.rows import Recipe, VendorFile
from envgen.net.registries import Registries
from envgen.outputs.folder import write_folder
from envgen.plan.queries import plan_for, query_for


@pytest.fixture
def small_folder(host, tmp_path):
    """A folder with a real Python 2.7 and NumPy, a real sdist, and a vendor's wheel from loopback."""
    package = wheel("nvidia-tensorflow", "1.15.5+standin", files={"nvidia/cublas/lib/libcublas.so.11": ""})
    vendor = VendorFile(host.add(package), sha256(package[1]), ("gast==0.2.2", "tensorrt"))
    request = Request(gpus=["A4000"], framework="tf1")
    query = query_for(request, CATALOG.host("linux", (GPUS.find("A4000"),)), Requirements(), CATALOG)
    plan = plan_for(query, Requirements(), CATALOG)
    recipe = Recipe(pip=("nvidia-tensorflow",), files=(vendor,), omit=plan.build.recipe.omit)
    product = structs.replace(plan.build.product, caps=(), companions={})
    stack = Stack((replace(plan.build, id="stand-in", recipe=recipe, product=product),), "2.7")
    plan = replace(plan, verdict=replace(plan.verdict, stack=stack))
    folder = tmp_path / "a folder's name"
    write_folder(folder, render_plan(plan, Registries(), CATALOG).files)
    assert host.requests == [], "a recorded file needs no look-up"
    return folder


@pytest.fixture
def sh():
    def run(*command, check=True, **variables):
        done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done

    return run


@pytest.fixture
def change_hash():
    def change(path, package):
        lines = path.read_text().splitlines()
        number = next(n for n, line in enumerate(lines) if line.startswith(package) or f"/{package}-" in line)
        at = (
            lines[number].index("#") + 1
            if "--hash" not in lines[number]
            else lines[number].index("sha256:") + 7
        )
        lines[number] = lines[number][:at] + "0" * 8 + lines[number][at + 8 :]
        path.write_text("\n".join(lines) + "\n")

    return change

"""What release 16ca018 offered, which every later one must too. Its files are never rewritten."""

import hashlib
import inspect
import json
import shutil
from pathlib import Path

import pytest
import typer
from known import builds_of

import envgen as package
from envgen.cli.app import build_app
from envgen.formats.manifest import manifest_text, read_manifest
from envgen.formats.record import read_record

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "released.json").read_text("utf-8"))


def key_paths(value, path=""):
    if isinstance(value, dict):
        return {
            found
            for key, item in value.items()
            for found in (f"{path}.{key}", *key_paths(item, f"{path}.{key}"))
        }
    return {found for item in value for found in key_paths(item, path)} if isinstance(value, list) else set()


@pytest.mark.parametrize("name", RELEASED["flags"])
def test_flags(name):
    command = typer.main.get_command(build_app()).commands[name]
    assert set(RELEASED["flags"][name]) <= {flag for parameter in command.params for flag in parameter.opts}


@pytest.mark.parametrize("command", RELEASED["keys"])
def test_json_keys(envgen, monkeypatch, command):
    monkeypatch.chdir(HERE / "inputs")
    assert set(RELEASED["keys"][command].split()) <= key_paths(envgen(*command.split(), "--json").json)


@pytest.mark.parametrize("name", RELEASED["python"])
def test_python_api(name):
    parameters = list(inspect.signature(getattr(package, name)).parameters)
    assert name in package.__all__
    assert parameters[: len(RELEASED["python"][name])] == RELEASED["python"][name]


def test_build_ids():
    assert set((HERE / "build-ids.txt").read_text().split()) <= {build.id for build in builds_of()}


def test_a_folder_opens_whole_and_keeps_its_digest(envgen, tmp_path):
    manifest = read_manifest(HERE / "envgen.toml")
    assert manifest_text(manifest) == (HERE / "envgen.toml").read_text("utf-8")
    listing = "".join(sorted(f"{file.sha256}  {file.filename}\n" for file in manifest.lock.files))
    assert manifest.lock.digest == hashlib.sha256(listing.encode()).hexdigest() == RELEASED["digest"]
    shutil.copy(HERE / "envgen.toml", tmp_path)
    assert envgen("make", "--from", tmp_path, "--offline", "--json").json["lock_digest"] == RELEASED["digest"]


def test_a_record_opens_whole():
    record = read_record(HERE / "record.json")
    assert json.loads(record.text) == json.loads((HERE / "record.json").read_text("utf-8"))
    assert record.level == "installed"

"""Each kind of file that -r reads."""

import io
import json
import subprocess
import sys
import zipfile
from textwrap import dedent

import pytest
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from standins import wheel

from envgen.errors import InputError
from envgen.inputs.requirements.locations import local_path
from envgen.inputs.requirements.requirements_file import read_requirements
from envgen.inputs.requirements.table_entries import alternatives_of

H = "https://h.example"
SAME = {
    "pyproject.toml": '[project]\nname = "é"\ndependencies = ["six==1.16.0", "tqdm==4.62.3"]',
    "poetry.toml": '[tool.poetry.dependencies]\nsix = "1.16.0"\ntqdm = {version = "=4.62.3"}',
    "Pipfile": '[packages]\nsix = "==1.16.0"\ntqdm = "==4.62.3"\n[dev-packages]\nblack = "*"',
    "Pipfile.lock": json.dumps(
        {"_meta": {}, "default": {"six": {"version": "==1.16.0"}, "tqdm": {"version": "==4.62.3"}}}
    ),
    "setup.py": "setup(install_requires=['six==1.16.0', 'tqdm==4.62.3'])",
    "setup.cfg": "[options]\ninstall_requires =\n  six==1.16.0\n  tqdm==4.62.3",
    "pylock.toml": 'lock-version = "1.0"\n[[packages]]\nname = "six"\nversion = "1.16.0"\n'
    '[[packages]]\nname = "tqdm"\nversion = "4.62.3"',
    "pip-list.txt": "(base) C:\\> pip list\nPackage Version Location\n------- ------- ---\nsix 1.16.0\n"
    "mine 0.1 C:\\my code\ntqdm    4.62.3\n\n[notice] A new release of pip is available",
    "old-pip-list.txt": "six (1.16.0)\nmine (0.1, /home/me/mine)\ntqdm (4.62.3)",
    "pip-list.csv": '"Package";"Version"\n"six";"1.16.0"\n;\n"tqdm";"4.62.3"',
    "pip-list.md": "| Package | Version |\n|---|---|\n| six | 1.16.0 |\n| tqdm | 4.62.3 |",
    "pip-list.json": '[{"name": "six", "version": "1.16.0"}, {"name": "tqdm", "version": "4.62.3"}]',
    "mamba-list.json": '{"packages": [{"name": "six", "version": "1.16.0", "build_string": "py_0"}, '
    '{"name": "tqdm", "version": "4.62.3", "build_string": "py_0"}]}',
    "conda-list.yml": "# packages in environment at C:\\envs\\x:\n#\n# Name  Version  Build  Channel\n"
    "six  1.16.0  pyhd3eb1b0_1\ntqdm\t4.62.3\tpypi_0\tpypi",
    "mamba-list.txt": 'List of packages in environment: "/x"\n\n  Name  Version  Build  Channel\n──────\n'
    "  six  1.16.0  pyh_0  conda-forge\n  tqdm  4.62.3  pyh_0  conda-forge",
    "explicit.txt": f"# platform: win-64\n@EXPLICIT\n{H}/t/TOKEN/main/noarch/six-1.16.0-py_1.tar.bz2#0a\n"
    f"{H}/noarch/tqdm-4.62.3-0.conda",
}


def written(found):
    return [str(one) for one in found.items]


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("utf-8-sig", "\r"), ("gbk", "\r\n")]
)
def test_every_kind_gives_the_same_pins(tmp_path, name, encoding, end):
    (tmp_path / name).write_text(SAME[name], encoding, newline=end)
    found = read_requirements(tmp_path / name)
    assert [one.name + one.pip_specifier for one in found.items] == ["six==1.16.0", "tqdm==4.62.3"]
    assert found.problems == []


@pytest.mark.parametrize("form", ["columns", "json", "freeze"])
def test_what_the_real_pip_lists(read, form):
    command = [sys.executable, "-m", "pip", "list", "--format", form]
    found = read(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert f"pytest=={pytest.__version__}" in written(found) and found.problems == []
    assert all(one.exported for one in found.items)


def test_uvs_sources(read, tmp_path):
    found = read(
        f"""
        [project]
        name = "x"
        requires-python = ">=3.9"
        dependencies = ["torch", "a[fast]>=1; os_name == 'posix'", "b", "member", "d<2"]
        optional-dependencies.train = ["wandb"]
        [dependency-groups]
        dev = ["pytest"]
        [tool.uv]
        constraint-dependencies = ["numpy<2"]
        override-dependencies = ["d==3"]
        workspace.members = ["packages/*"]
        index = [
            {{name = "cu", url = "{H}/cu", explicit = true}}, {{name = "x", url = "{H}/x", explicit = true}},
        ]
        [tool.uv.sources]
        torch = {{index = "cu"}}
        a = {{git = "{H}/a", tag = "one", subdirectory = "py"}}
        b = [{{url = "{H}/b-1.0.tar.gz", marker = "os_name == 'nt'"}}]
        member = {{workspace = true}}
        """,
        "pyproject.toml",
        {"packages/m/pyproject.toml": "[project]\nname = 'Member'"},
    )
    assert written(found) == [
        "torch", f'a[fast] @ git+{H}/a@one#subdirectory=py ; os_name == "posix"',
        f'b @ {H}/b-1.0.tar.gz ; os_name == "nt"', "b", "member @ ./packages/m", "d==3", "numpy<2", "d==3",
        "python >=3.9",
    ]  # fmt: skip
    assert [one.url for one in found.indexes] == [f"{H}/cu"] and len(found.limits) == 2
    assert local_path(found.checkouts[1]) == tmp_path / "packages/m"
    assert "the extras train and the groups dev are left out" in found.notes[-1]


def test_poetrys_tables(read):
    found = read(
        """
        [tool.poetry.dependencies]
        python = "~2.7 || ^3.8"
        a = [{version = "^1.2", python = "<3.9"}, {version = "2.*", python = ">=3.9", platform = "linux"}]
        b = {git = "git@h.example:a/b.git", rev = "abc", extras = ["x"]}
        c = {version = "*", optional = true}
        [tool.poetry.extras]
        plots = ["C"]
        """,
        "pyproject.toml",
    )
    assert written(found) == [
        'a<2,>=1.2; python_version < "3.9"', 'a==2.*; python_version >= "3.9" and sys_platform == "linux"',
        "b[x] @ git+git@h.example:a/b.git@abc", "python >=3.8,<4",
    ]  # fmt: skip
    assert [one.source.line for one in found.items] == [4, 4, 5, 3] and "plots" in found.notes[0]


@pytest.mark.parametrize(
    "constraint",
    [
        "^1.2.3",
        "^0.2.3",
        "^0.0.3",
        "^0.0",
        "^1.2rc1",
        "~1.2.3",
        "~1",
        "~=1.2",
        "1.2",
        "1.*",
        ">=1.2 <2",
        "^1, !=1.3",
    ],
)
def test_a_constraint_means_what_it_means_to_poetry(constraint):
    from conda_lock._vendor.poetry.core.constraints.version import Version, parse_constraint

    (ours,), theirs = alternatives_of(constraint), parse_constraint(constraint)
    for version in (f"{a}.{b}.{c}" for a in range(3) for b in range(4) for c in range(5)):
        assert (version in SpecifierSet(ours)) == theirs.allows(Version.parse(version)), version


def pins_on(requirements, system, python):
    environment = {"sys_platform": system, "python_version": python, "python_full_version": f"{python}.1"}
    return {
        f"{one.name}{one.specifier}"
        for one in requirements
        if not one.marker or Marker(str(one.marker)).evaluate(environment)
    }


def test_a_real_uv_lock_gives_what_uv_exports(host, tmp_path, tool):
    host.publish("a", "1.0", "b; sys_platform == 'win32'", "c; extra == 'x'", "e; extra == 'y'", "d")
    for name, *requires in ("bf", "ca", "e", "f", "g"):
        host.publish(name, "1.0", *requires)
    for version, floor in (("1.0", ">=3.9"), ("2.0", ">=3.11")):
        host.add(wheel("d", version, headers=[f"Requires-Python: {floor}"]), requires_python=floor)
    for entry in (entry for entries in host.projects.values() for entry in entries):
        with zipfile.ZipFile(io.BytesIO(host.files[entry["url"]])) as archive:
            host.files[entry["url"] + ".metadata"] = archive.read(archive.namelist()[0])
        entry["core-metadata"] = True
    (tmp_path / "pyproject.toml").write_text(
        '[project]\nname = "x"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["a[x]"]\n'
        '[dependency-groups]\ndev = ["g"]'
    )
    options = ["--no-hashes", "--no-dev", "--no-cache", "--python", sys.executable]
    command = [tool("uv"), "export", "--default-index", f"{host.url}/simple", *options]
    exported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    theirs = [Requirement(line) for line in exported.splitlines() if line[0].isalpha()]
    found = read_requirements(tmp_path / "uv.lock")
    for system, python, count in (("linux", "3.9", 3), ("linux", "3.12", 3), ("win32", "3.12", 5)):
        assert pins_on(found.pip, system, python) == pins_on(theirs, system, python)
        assert len(pins_on(theirs, system, python)) == count
    assert all(one.hashes for one in found.pip) and found.notes[-1].endswith("need them: g.")
    assert [one.url for one in found.indexes] == [f"{host.url}/simple"]


def test_a_pylock_gives_the_python_of_its_wheels_and_its_default_groups(read):
    found = read(
        """
        lock-version = "1.0"
        default-groups = ["main"]
        dependency-groups = ["dev"]
        [[packages]]
        name = "a"
        version = "1"
        marker = "'main' in dependency_groups"
        wheels = [{name = "a-1-cp311-cp311-linux_x86_64.whl"}]
        [[packages]]
        name = "b"
        version = "1"
        marker = "'dev' in dependency_groups"
        """,
        "pylock.toml",
    )
    assert pins_on(found.pip, "linux", "3.11") == {"a==1"} and written(found)[-1] == "python 3.11.*"
    assert "the groups dev are left out" in found.notes[0]


def poetry_lock(**lines):
    packages = {
        "a": '[package.dependencies]\nb = {version = "*", markers = "sys_platform == \'win32\'"}\n'
        'c = {version = "*", optional = true, markers = "extra == \'x\'"}\n[package.extras]\nx = ["c (>=1)"]',
        "b": "", "c": "", "tests": "",
    }  # fmt: skip
    entries = (
        f'[[package]]\nname = "{name}"\nversion = "1.0"\n{lines.get(name, "")}\n{rest}\n'
        for name, rest in packages.items()
    )
    return "".join(entries) + '[metadata]\ncontent-hash = "0"\npython-versions = "^3.8"'


MAIN = 'groups = ["main"]'


@pytest.mark.parametrize(
    ("lock", "beside"),
    [
        (poetry_lock(tests='category = "dev"'), {}),
        (
            poetry_lock(),
            {"pyproject.toml": '[tool.poetry.dependencies]\na = {version = "*", extras = ["x"]}'},
        ),
        (
            poetry_lock(
                a=MAIN, b=f"{MAIN}\nmarkers = \"sys_platform == 'win32'\"", c=MAIN, tests="groups = []"
            ),
            {},
        ),
    ],
    ids=["categories", "beside its project", "groups"],
)
def test_each_generation_of_poetrys_lock(read, lock, beside):
    found = read(lock, "poetry.lock", beside)
    assert written(found) == ["a==1.0", 'b==1.0; sys_platform == "win32"', "c==1.0", "python <4,>=3.8"]
    assert found.notes[-1].endswith("need them: tests.")


def test_a_folders_own_conda_lock_gives_its_versions(locked, tmp_path):
    before = locked("numpy==1.17.0")
    lock = (tmp_path / "out/conda-lock.yml").read_text()
    assert locked(lock, name="conda-lock.yml") == before
    other = read_requirements(tmp_path / "conda-lock.yml", subdir="win-64")
    assert "the versions for linux-64 are taken" in other.notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pyproject.toml", "[project\n", "not valid TOML"),
        ("pyproject.toml", "[tool.black]\n", "lists no dependencies"),
        ("pyproject.toml", '[project]\ndependencies = "six"', "not of the expected kind"),
        ("pixi.toml", '[project]\n[dependencies]\nsix = "*"', "not a kind of file"),
        ("uv.lock", 'version = 1\nrequires-python = ""\n[[package]]\nname = "a"', "lacks the key 'source'"),
        ("setup.py", "setup(install_requires=read())", "only running it"),
        ("conda-lock.yml", "version: 9\nmetadata: {}\npackage: []", "has version 9"),
        ("a.json", "[" + '{"a":' * 100_000, "nested too deeply"),
    ],
    ids=range(8),
)
def test_an_unusable_file_says_why(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(dedent(text), name)

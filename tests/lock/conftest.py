import pytest
from standins import stock_tf1

from envgen.formats.manifest import read_manifest


@pytest.fixture
def lock_with(envgen, host, tmp_path):
    """Run `make` for tensorflow-gpu 1.15.5 against the stand-in registries, with one requirements file."""
    stock_tf1(host)

    def run(text, *flags, name="requirements.txt"):
        (tmp_path / name).write_text(text, "utf-8")
        arguments = ["--gpu", "RTX 2080", "--framework", "tf1", "-r", tmp_path / name, "-o", tmp_path / "out"]
        return envgen("make", *arguments, *host.flags, *flags, "--json")

    return run


@pytest.fixture
def locked(lock_with, tmp_path):
    """Give the versions that `lock_with` locks, with `conda:` before the names that conda supplies."""

    def run(*arguments, **options):
        outcome = lock_with(*arguments, **options)
        assert outcome.status == 0, outcome.out
        lock = read_manifest(tmp_path / "out").lock
        return {file.name: file.version for file in lock.pip} | {
            f"conda:{one.name}": one.version for one in lock.conda
        }

    return run

from textwrap import dedent

import pytest
from lock.conftest import lock_with, locked  # noqa: F401

from envgen.inputs.requirements.requirements_file import read_requirements


@pytest.fixture
def read(tmp_path):
    """Write a file, and any others by name, and read the first."""

    def run(text, name="requirements.txt", beside=None, **options):
        for file, content in {name: text, **(beside or {})}.items():
            (tmp_path / file).parent.mkdir(exist_ok=True, parents=True)
            (tmp_path / file).write_text(dedent(content), "utf-8")
        return read_requirements(tmp_path / name, **options)

    return run

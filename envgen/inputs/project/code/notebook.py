"""Take a notebook apart into its Python and its shell commands, keeping the file's line numbers."""

import json
import re
from dataclasses import dataclass, field

_MAGIC = re.compile(r"([ \t]*)[!%?](.*)")
_PYTHON_CELLS = ("%%time", "%%capture", "%%prun", "%%writefile")
_SHELL_CELLS = ("%%bash", "%%sh")
_SOURCE_KEY = re.compile(r'"(?:source|input)"\s*:\s*')


@dataclass
class Notebook:
    lines: list[str] = field(default_factory=list)  # of Python
    numbers: list[int] = field(default_factory=list)  # where each of them stands in the file
    commands: list[tuple[str, int]] = field(default_factory=list)  # `!pip ...` and magics, with their lines
    python: tuple[str, int] | None = None  # the version that last ran it, with its line


def read_notebook(text: str) -> Notebook:
    data, notebook = json.loads(text), Notebook()
    cells = data.get("cells") or [cell for sheet in data.get("worksheets", ()) for cell in sheet["cells"]]
    offset, number = 0, 1
    for cell in cells:
        code = "".join(cell.get("source", cell.get("input")) or "").replace("\r", "")
        if key := _SOURCE_KEY.search(text, offset):
            number += text.count("\n", offset, key.end())
            offset = key.end()
        if cell.get("cell_type") == "code":
            # Jupyter writes one line of a cell on each line of the file.
            _add_cell(notebook, code, number, step=int(text.startswith("[\n", offset)))
    start = text.rfind('"language_info"')
    if start >= 0 and (version := re.search(r'"version":\s*"([23]\.\d+)', text[start : start + 1000])):
        notebook.python = version[1], text.count("\n", 0, start + version.start()) + 1
    return notebook


def _add_cell(notebook: Notebook, code: str, start: int, step: int) -> None:
    is_shell = code.startswith(_SHELL_CELLS)
    if code.startswith("%%") and not is_shell and not code.startswith(_PYTHON_CELLS):
        return
    continued = False
    for index, line in enumerate(code.split("\n"), start=1):
        number, magic = start + index * step, _MAGIC.match(line)
        if continued:
            command, number = notebook.commands.pop()
            notebook.commands.append((command[:-1][:4000] + line, number))
        elif is_shell or magic:
            notebook.commands.append((magic[2] if magic else line, number))
        if not is_shell and not continued:
            notebook.lines.append(f"{magic[1]}pass" if magic else line)
            notebook.numbers.append(number)
        continued = bool(continued or is_shell or magic) and line.endswith("\\")

import ast
import json
import sysconfig
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.inputs.project.code import dialect
from envgen.inputs.project.code.notebook import read_notebook
from envgen.inputs.project.code.python_file import PythonFile

STANDARD = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[::4]


def test_imports_are_those_that_ast_finds_in_the_standard_library():
    for path in STANDARD:
        text, expected = path.read_text("utf-8"), set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                expected |= {(alias.name, node.lineno) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                expected.add(("." * node.level + (node.module or ""), node.lineno))
        assert {(item.module, item.line) for item in PythonFile(text).imports} == expected, path


@pytest.mark.parametrize(
    ("code", "when"),
    [
        ("import x", "always"),
        ("class A:\n    import x", "always"),
        ("def f(\n    a,\n):\n    import x", "lazy"),
        ("if __name__ == '__main__':\n    import x", "lazy"),
        ("try:\n    import x\nexcept ImportError:\n    x = None", "guarded"),
        ("try: import x\nexcept: pass", "guarded"),
        ("try:\n    import y\nexcept ImportError:\n    import x", "guarded"),
        ("try:\n    import x\nexcept ImportError:\n    raise SystemExit('install x')", "always"),
        ("try:\n    import x\nexcept KeyError:\n    pass", "always"),
        ("def f():\n    try:\n        import x\n    except ImportError:\n        raise Error()", "guarded"),
        ("if torch.cuda.is_available():\n    import x", "always"),
        ("if TYPE_CHECKING:\n\timport x", "guarded"),
        ('def f():\n    """Text\nat the margin."""\n    import x', "lazy"),
    ],
)
def test_when_an_import_runs(code, when):
    assert [item.when for item in PythonFile(code).imports if item.module == "x"] == [when]


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("import tensorflow as t\nt.Session()", "tensorflow.Session"),
        ("import tensorflow as tf\nslim = tf.contrib.slim\nslim.conv2d(x)", "tensorflow.contrib.slim.conv2d"),
        ("from tensorflow.contrib import (rnn as r,\n layers)\nr.GRUCell", "tensorflow.contrib.rnn.GRUCell"),
        ("import tensorflow.compat.v1 as tf\ntf.Session()", "tensorflow.compat.v1.Session"),
        ("import tensorflow as tf\ntf = tf.compat.v1\ntf.Session()", "tensorflow.compat.v1.Session"),
    ],
)
def test_aliases_are_undone(code, name):
    assert list(PythonFile(code).uses({"tensorflow"}))[-1][0] == name


def test_words_in_strings_and_comments_are_no_uses():
    code = "import paddle\n'''\nimport paddle.fluid\n'''\nx = \"paddle.fluid\"  # paddle.fluid\n"
    assert list(PythonFile(code).uses({"paddle"})) == [("paddle", 1)]


@pytest.mark.parametrize(
    "code",
    ["print 'a'", 'print"a"', "print >>f, x", "try: f()\nexcept E, e: pass", "raise E, 'x'", "xrange(3)",
     "d.iteritems()", "isinstance(a, basestring)", "import cPickle"],
)  # fmt: skip
def test_python2(code):
    assert len(list(dialect.python2_signs(PythonFile(code)))) == 1


@pytest.mark.parametrize(
    "code",
    ["print ('a')", "print = log", "from six.moves import xrange\nxrange(3)", "six.iteritems(d)", "# print x",
     "try:\n    import cPickle\nexcept ImportError:\n    import pickle", "if six.PY2:\n    unicode(a)",
     "try: f()\nexcept (A, B): pass", "def unicode(a): pass\nunicode(1)"],
)  # fmt: skip
def test_not_python2(code):
    assert not list(dialect.python2_signs(PythonFile(code)))


def test_a_notebook_keeps_the_line_numbers_of_its_file():
    cells = [
        {"cell_type": "markdown", "source": ["import prose\n"]},
        {"cell_type": "code", "source": ["%%bash\n", "import shell"]},
        {"cell_type": "code", "source": ["!pip install x\n", "import real"]},
    ]
    text = json.dumps({"cells": cells}, indent=1)
    notebook = read_notebook(text)
    (found,) = PythonFile("\n".join(notebook.lines)).imports
    assert found.module == "real"
    assert "import real" in text.split("\n")[notebook.numbers[found.line - 1] - 1]
    assert [command for command, _ in notebook.commands][1:] == ["import shell", "pip install x"]


PIECES = [
    "import a",
    "from a import (",
    "try:",
    "except:",
    "else:",
    "def f():",
    "'",
    '"""',
    "\\",
    "#",
    ")",
    "a.b",
]


@given(st.lists(st.sampled_from([*PIECES, "\n", "\n", " ", "\t", "print x", "\f"])).map("".join))
def test_any_text_keeps_its_lines(text):
    source = PythonFile(text)
    assert source.code.count("\n") == text.count("\n")
    lines = [line for _, line in source.uses({"a"})] + [sign.line for sign in dialect.python2_signs(source)]
    assert all(source.when(line) in ("always", "lazy", "guarded") for line in lines)

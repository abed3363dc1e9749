import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import CATALOG, target_of
from packaging.specifiers import SpecifierSet

from envgen.errors import InputError
from envgen.inputs.flags import parse_cuda, parse_driver, parse_os, parse_python
from envgen.model.versions import meets, series_meets, within
from envgen.util.quoting import quote

PARSERS = (parse_cuda, parse_driver, parse_os, parse_python, target_of)


@pytest.mark.parametrize(
    ("written", "text", "cuda"),
    [
        ("TF1", "tf1", None),
        ("TensorFlow 2", "tensorflow==2", None),
        ("tensorflow1.x", "tf1", None),
        ("tf1_on_tf2", "tf1-on-tf2", None),
        ("tensorflow-gpu==1.15", "tensorflow==1.15", None),
        ("tensorflow_gpu = 1.15", "tensorflow==1.15", None),
        ("tensorflow1.15", "tensorflow==1.15", None),
        ("tensorflow==1.x", "tensorflow==1.*", None),
        ("tensorflow[and-cuda] >= 2.4, < 2.11", "tensorflow>=2.4,<2.11", None),
        ("nvidia-tensorflow", "nvidia-tensorflow", None),
        (" PyTorch ", "torch", None),
        ("ｔｏｒｃｈ＝＝２．１", "torch==2.1", None),
        ("torch-2.1.0", "torch==2.1.0", None),
        ("torch==1.13.1+cu117", "torch==1.13.1+cu117", "11.7"),
        ("torch==1.4.0+cu92", "torch==1.4.0+cu92", "9.2"),
        ("paddlepaddle-gpu==2.2.0.post112", "paddle==2.2.0.post112", "11.2"),
        ("paddle==1.8.5.post107", "paddle==1.8.5.post107", "10.0"),
        ("tensorflow==2.15.0.post1", "tensorflow==2.15.0.post1", None),
        ("mxnet-cu102", "mxnet-cu102", "10.2"),
        ("cupy-cuda12x", "cupy-cuda12x", "12"),
        ("jax[cuda12]==0.4.30", "jax==0.4.30", None),
    ],
)
def test_targets_as_people_write_them(written, text, cuda):
    target = target_of(written)
    assert (target.text, target.cuda) == (text, cuda)
    assert target_of(target.text) == target


@pytest.mark.parametrize(
    ("version", "specifier", "exact", "by_series"),
    [
        ("1.15.5+nv22.12", "==1.15", True, True),
        ("1.15.5", "==1.15.0", False, True),
        ("1.15.5", "<=1.15", True, True),
        ("1.15.5", "<1.15.3", False, True),
        ("1.15.5", "!=1.15", False, False),
        ("1.15.5", "~=1.14.0", False, False),
        ("1.1.0", "==1.10", False, False),
        ("2.2.0.post112", "==2.2.0", True, True),
        ("1.13.1", "==1.13.1+cu116", True, True),
        ("2.10.1", ">=1.5", True, True),
    ],
)
def test_matching_by_release_series(version, specifier, exact, by_series):
    assert meets(version, specifier) is exact
    assert series_meets(version, specifier) is by_series


@pytest.mark.parametrize(
    ("parse", "written", "value"),
    [
        (parse_driver, "535.104.05", "535.104.05"),
        (parse_driver, "R470", "470"),
        (parse_driver, "31.0.15.3623", "536.23"),
        (parse_python, "Python 3.10.4", "3.10"),
        (parse_python, "py27", "2.7"),
        (parse_python, "310", "3.10"),
        (parse_cuda, "cu118", "11.8"),
        (parse_cuda, "10.0.130", "10.0"),
        (parse_cuda, "92", "9.2"),
        (parse_cuda, "12.x", "12"),
        (parse_os, "Win10", "windows"),
        (parse_os, "WSL2", "wsl"),
        (parse_os, "Ubuntu 22.04", "linux"),
    ],
)
def test_flags_as_people_write_them(parse, written, value):
    assert parse(written) == value


@pytest.mark.parametrize(
    ("parse", "written", "hint"),
    [
        (target_of, "tensorflwo", "Did you mean tensorflow"),
        (target_of, "pytroch==1.4", "Did you mean pytorch"),
        (target_of, "torch==banana", "torch==1.13.1"),
        (target_of, "", "Give one of"),
        (target_of, "torch==" + "1" * 5000, "limit"),
        (parse_driver, "12.2", "looks like a CUDA version"),
        (parse_driver, "latest", "nvidia-smi"),
        (parse_python, "3", "such as 3.8"),
        (parse_os, "macos", "No current CUDA"),
        (parse_os, "linx", "Did you mean linux"),
        (parse_cuda, "535.54", "such as 11.8"),
    ],
)
def test_bad_input_gets_a_next_step(parse, written, hint):
    with pytest.raises(InputError) as caught:
        parse(written)
    assert hint in caught.value.hint


_PIECES = [
    "torch",
    "tf1",
    "==",
    ">=",
    "~=",
    "===",
    "1",
    ".",
    "15",
    "*",
    "x",
    "+cu",
    ",",
    " ",
    "\n",
    "[",
    "]",
    "٣",
    "!",
]


@given(st.text(max_size=30) | st.lists(st.sampled_from(_PIECES), max_size=9).map("".join))
def test_a_parser_refuses_or_gives_what_it_accepts_again(text):
    for parse in PARSERS:
        try:
            value = parse(text)
        except InputError:
            continue
        assert parse(str(value)) == value


_RELEASES = st.lists(st.integers(0, 3), min_size=2, max_size=4).map(lambda parts: ".".join(map(str, parts)))
_FORMS = st.sampled_from(["=={}", "!={}", "<{}", "<={}", ">{}", ">= {}", "~={}", "=={}.*", "!={}.*"])


@given(_RELEASES, st.lists(st.builds(str.format, _FORMS, _RELEASES), max_size=2).map(", ".join))
def test_plain_specifiers_agree_with_packaging(version, specifier):
    assert within(version, specifier) is SpecifierSet(specifier).contains(version)


@given(st.text())
def test_quoting_keeps_text_as_one_word(word):
    assert shlex.split(quote(word)) == [word]


def test_no_shell_expands_a_quoted_word():
    assert quote("torch>=2") == '"torch>=2"'
    assert quote("$(reboot) `x`") == "'$(reboot) `x`'"


def test_packages_of_frameworks():
    names = [
        "TensorFlow_GPU",
        "pytorch",
        "paddlepaddle",
        "jaxlib",
        "mxnet-cu101mkl",
        "cupy-cuda11x",
        "torchvision",
        "tf",
    ]
    assert [product and product.name for product in map(CATALOG.framework_of, names)] == [
        "tensorflow",
        "torch",
        "paddle",
        "jax",
        "mxnet",
        "cupy",
        None,
        None,
    ]

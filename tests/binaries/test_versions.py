import pytest
from binaries.samples import bundle, conda_package, elf, wheel, write

from envgen.inputs.binaries import inspect_path

TF = "tensorflow/python/platform/build_info.py"
LIBRARY = elf(bundle("70"))


def versions(tmp_path, content):
    inspection = inspect_path(write(tmp_path, {"package": content}))
    return inspection.cuda, inspection.cudnn


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        (TF, "cuda_version_number = '9.0'\ncudnn_version_number = '7'", ("9.0", "7")),
        (TF, "info = {'cuda_version': '64_101', 'cudnn_version': '64_7'}", ("10.1", "7")),
        (TF, "info = dict([('cuda_version', '12.5.1'), ('cudnn_version', '9')])", ("12.5", "9")),
        ("torch/version.py", "__all__ = ['cuda', 'hip']\ncuda: Optional[str] = '12.8'", ("12.8", None)),
        ("torch/version.py", "cuda = '9.0.176'\r\n", ("9.0", None)),
        ("onnxruntime/capi/_ld_preload.py", '_dnn = CDLL("libcudnn.so.8", mode=1)', (None, "8")),
        ("torch/version.py", "cuda = None", (None, None)),
        (
            "paddle/version/__init__.py",
            "cuda_version   = '11.8'\ncudnn_version  = '8.6.0'",
            ("11.8", "8.6.0"),
        ),
    ],
)
def test_build_info(tmp_path, path, text, expected):
    assert versions(tmp_path, wheel("demo", "1", {path: text, "a.so": LIBRARY})) == expected


@pytest.mark.parametrize(
    ("name", "requires", "expected"),
    [
        ("demo", ["nvidia-cuda-runtime-cu11 (==11.7.99)", "nvidia-cudnn-cu11==8.5.0.96"], ("11.7", "8.5.0")),
        ("demo", ["cuda-toolkit[cublas,cudart]==13.0.2"], ("13.0", None)),
        ("demo", ["nvidia-cuda-runtime-cu12<13,>=12.5.82", "nvidia-cudnn-cu12<10,>=9.3"], ("12.5", "9.3")),
        ("mxnet-cu112", [], ("11.2", None)),
        ("mxnet-cu90", [], ("9.0", None)),
        ("cupy-cuda12x", [], ("12", None)),
    ],
)
def test_requirements_and_names(tmp_path, name, requires, expected):
    assert versions(tmp_path, wheel(name, "1", {"a.so": LIBRARY}, requires)) == expected


def test_conda_depends(tmp_path):
    depends = ["cudatoolkit >=11.2,<12", "cudnn >=8.2.1.32,<9.0a0"]
    assert versions(tmp_path, conda_package("pytorch", "1", {"a.so": LIBRARY}, depends)) == ("11.2", "8.2.1")


@pytest.mark.parametrize(
    ("isa", "cuda"), [((6, 3), "10.0"), ((7, 8), "11.8"), ((8, 7), "12.8"), ((9, 0), "13.0")]
)
def test_ptx_tells_its_toolkit(tmp_path, isa, cuda):
    assert versions(tmp_path, elf(bundle(ptx="70", ptx_version=isa))) == (cuda, None)


def test_a_vague_statement_is_refined_and_never_contradicted(tmp_path):
    def package(stated):
        files = {TF: f"cuda_version_number = '{stated}'", "a.so": elf(bundle(ptx="70", ptx_version=(6, 4)))}
        return wheel("demo", "1", files)

    assert versions(tmp_path, package("10"))[0] == "10.1"
    assert versions(tmp_path, package("11"))[0] == "11"


def test_the_runtime_of_cuda_11_names_only_its_major(tmp_path):
    assert versions(tmp_path, elf(needs=["libcudart.so.11.0"])) == ("11", None)


def test_a_wheel_with_no_gpu_code_has_no_cuda_whatever_it_requires(tmp_path):
    assert versions(tmp_path, wheel("demo", "1", {}, ["nvidia-cuda-runtime-cu12==12.5.82"])) == (None, None)

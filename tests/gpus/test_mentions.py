import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import GPUS

from envgen.catalog.gpus.mentions import mentions_in


def gpus_in(text):
    return tuple(dict.fromkeys(mention.gpu for mention in mentions_in(text, GPUS) if mention.gpu))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("NVIDIA GeForce RTX 3090 with CUDA capability sm_86 is not compatible", ["GeForce RTX 3090"]),
        ("|   0  Tesla V100-SXM2...  Off  | 00000000:00:04.0 Off |", ["Tesla V100"]),
        ("name: GeForce GTX 1050 Ti major: 6 minor: 1", ["GeForce GTX 1050 Ti"]),
        ("It ran on a 2080ti but not on our A100s.", ["GeForce RTX 2080 Ti", "A100"]),
        ("我的显卡是3060，驱动是最新的", ["GeForce RTX 3060"]),
        ("环境：笔记本3060，nvidia A4000显卡", ["GeForce RTX 3060 Laptop", "RTX A4000"]),
        ("用ＲＴＸ４０９０训练", ["GeForce RTX 4090"]),
        ("GPU: 3090\nOS: Windows", ["GeForce RTX 3090"]),
        ("On Colab's T4 GPU it aborts", ["Tesla T4"]),
        ("8xH100", ["H100"]),
        ("my 4090 is idle", ["GeForce RTX 4090"]),
        ("NVIDIA RTX 6000 Ada Generation, 48 GB", ["RTX 6000 Ada"]),
        ("RTX PRO 6000 Blackwell", ["RTX PRO 6000 Blackwell"]),
        ("name: TITAN X (Pascal), pci bus id", ["TITAN X (Pascal)"]),
        ("GeForce 940MX and GTX 960M", ["GeForce 940MX", "GeForce GTX 960M"]),
        ("I have an RTX 3050 a friend lent me", ["GeForce RTX 3050"]),
        ("NVIDIA GeForce RTX 3050 A Laptop GPU", ["GeForce RTX 3050 A Laptop"]),
        ("a Jetson Orin Nano board", ["Jetson Orin"]),
    ],
)
def test_names_in_prose_and_logs(text, names):
    assert [gpu.name for gpu in gpus_in(text)] == names


@pytest.mark.parametrize(
    "text",
    [
        'File "train.py", line 3090, in <module>',
        "resized to 1920 x 1080, step 4090, took 1660s, port 8080, pid 2080",
        "GPU: 1080 MiB free; GPU 3060 MB; gpu: 2080.5",
        "L2 norm, L4 cache, A4 paper",
        "NVIDIA-SMI 580.65  nvidia-driver-470  nvidia 460.32.03  nvidia-460  NVIDIA 510",
        "nvidia-cublas-cu12 nvidia-cudnn-cu11==8.5 grid 1080 tesla 3",
        "0x7f3a100 commit a100f3 /data/h100x/p100",
        "gt boxes, 3080 times, 2080 timesteps, Attack on Titan",
    ],
)
def test_plain_numbers_and_look_alikes_are_not_gpus(text):
    assert gpus_in(text) == ()


def test_an_ambiguous_name_is_a_mention_without_a_gpu():
    assert list(mentions_in("on an RTX 4000 here", GPUS)) == [("RTX 4000", 6, None)]


@given(st.sampled_from([gpu for gpu in GPUS.all() if gpu.capability >= (5, 0)]))
def test_a_name_in_a_log_never_gives_another_capability(gpu):
    found = gpus_in(f"Found device 0 with name: NVIDIA {gpu.name}, pci bus id: 0000:01:00.0")
    assert {other.capability for other in found} <= {gpu.capability}


def test_long_repetitive_text_is_read_to_its_end():
    text = "nvidia " * 30_000 + "rtx" * 30_000 + "1" * 100_000 + " Tesla K80"
    assert [gpu.name for gpu in gpus_in(text)] == ["Tesla K80"]

import pytest
from hypothesis import given
from hypothesis import strategies as st
from known import CATALOG, GPUS

from envgen.catalog.gpus.chips import GeneratedGpus
from envgen.catalog.gpus.lookup import NotNvidia
from envgen.catalog.loading import load
from envgen.errors import InputError
from envgen.model.gpu import Capability

# Model-labelled. Names are parted by semicolons and line ends.
NAMES = {
    "2.0": "Tesla C2075; GTX 580; Quadro 6000; Tesla M2090",
    "2.1": "GT 610; GeForce GT 540M; GF108 [GeForce GT 730]",
    "3.0": "GTX 680; GRID K520; g2.2xlarge; Quadro K2000; gtx660ti; GT 750M; GTX 750M; Tesla K10; NVS 510",
    "3.5": """Tesla K40m; k20x; K20Xm; GTX 780 Ti; GeForce GTX TITAN; titan black; GTX Titan Z
        GeForce 920M
        01:00.0 VGA compatible controller: NVIDIA Corporation GK208B [GeForce GT 730] (rev a1); k40""",
    "3.7": "Colab K80; k80; nvidia-tesla-k80; p2.xlarge; Standard_NC6; Standard_NC24r; teslak80",
    "5.0": """GTX 750 Ti; 940MX; GeForce 940M; MX130; GTX 960M; GTX 960 laptop; 笔记本GTX950
        Quadro K2200; Quadro M2000M; Tesla M10; 750ti; Quadro K620; Quadro M1200""",
    "5.2": """GTX 960; GTX 980 Ti; GTX TITAN X; Titan X Maxwell; Tesla M40 24GB; GRID M60-8Q; g3s.xlarge
        Standard_NV12s_v3; Quadro M2000; GTX 970M; Tesla M4; geforce_gtx_titan_x""",
    "5.3": "Jetson Nano; NVIDIA Tegra X1; jetson-tx1",
    "6.0": "Tesla P100-PCIE-16GB; p100l; Quadro GP100; Standard_NC6s_v2; GRID P100-8Q; VM.GPU2.1",
    "6.1": """gtx1080ti; 1080 Ti; RTX 1080; GTX 1060 6GB; gtx1060_6g; GT 1030; MX150; mx 350; Titan Xp
        titanxp; TITAN X (Pascal); NVIDIA GTX Titan X Pascal; P4; Tesla P40; P106-100; Standard_ND6s
        Quadro P620; GeForce GTX 1050 Ti with Max-Q Design; nvidia-tesla-p4-vws; 泰坦xp; 1050ti笔记本
        1060""",
    "6.2": "Jetson TX2; tx2",
    "7.0": """V100; Tesla V100S-PCIE-32GB; v100-32; v100_32g; v10032gb; v100x; teslav100; GRID V100D-16Q
        volta; TITAN V; titanv; Quadro GV100; p3.2xlarge; ml.p3dn.24xlarge; Standard_NC6s_v3
        Standard_ND40rs_v2; Tesla-V100-SXM2-16GB; Tesla PG503-216; sm_70; v100sxm2; 4xV100; 8 x V100""",
    "7.2": "Jetson AGX Xavier; Xavier NX",
    "7.5": """t4; Tesla-T4-SHARED; GRID T4-16Q; g4dn.xlarge; Standard_NC4as_T4_v3; GTX 2080; 2080ti
        rtx2080ti; RTX 2080 Ti 22G; 2070s; GTX 1660 SUPER; 1660s; 1650; gtx1660ti; RTX 1660; MX450
        MX550; T1000 8GB; Quadro RTX 4000; Quadro RTX 4000 Mobile; quadro_rtx_6000; rtx8000; TITAN RTX
        RTX Titan; titanrtx; T4G; g5g.xlarge; GRID RTX6000-8Q; GRID RTX6000P-6Q; NVIDIA T600 Laptop GPU
        turing; RTX 6000 Turing; NVIDIA GeForce RTX 2070 Super with Max-Q Design; Quadro RTX 5000 Max-Q
        geforce_rtx_2060; CMP 40HX""",
    "8.0": """A100; A100 80GB; a100-80g; a100_80gb; a10080gb; NVIDIA A100 80GB PCIe; A100-PCIE-40GB
        Tesla A100; a100_1g.10gb; nvidia_a100_80gb_pcie_3g.40gb; NVIDIA-A100-SXM4-40GB-MIG-1g.5gb
        A100 MIG 1g.5gb+me; GRID A100D-80C; GRID A100-1-5C; A800-SXM4-80GB; A30; p4d.24xlarge; p4de
        a2-highgpu-1g; a2-ultragpu-8g; Standard_NC24ads_A100_v4; Standard_ND96asr_v4
        Standard_ND96amsr_A100_v4; BM.GPU.A100-v2.8; 8xA100; gpu_8x_a100_80gb_sxm4; nvidia-a100-80gb
        A100-PG509-200; GA100; 英伟达 A100; A 100; CMP 170HX
        GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77); gpu:a100:4""",
    "8.6": """A4000; rtxa4000; RTX A 4000; Quadro A6000; nvidia A4000显卡; RTX A2000 12GB; A10; A10G
        a10g; A16; A2; NVIDIA A10-24Q; A40-48Q; g5.xlarge; ml.g5.12xlarge; Standard_NV36ads_A10_v5
        VM.GPU.A10.1; RTX 2050; MX570; 3080ti; 3080 Ti; 3060ti8g; RTX3060 12G; 笔记本3060
        ＲＴＸ ３０９０; 3060m; RTX 3050 Laptop GPU; ASUS ROG Strix RTX 3090 OC 24GB
        MSI GeForce RTX 3070 Gaming X Trio; 七彩虹 RTX3060Ti; Colorful iGame 3060; GeForce RTX™ 3080
        NVIDIA(R) GeForce(R) RTX 3060; geforcertx3090; GTX 3090; 2x3090; 3090 x2; RTX 3090 * 4; sm_86
        SM86; compute_86; 8.6; cc 8.6; 8.6+PTX; compute capability 8.6; 10de:24b0; 10DE:2204; 0x220410DE
        0x2204; 24b0; PCI\\VEN_10DE&DEV_2204&SUBSYS_38801462; pci:v000010DEd00002204sv00001462
        RTX 30 series; NVIDIA Corporation Device 2204 (rev a1)
        NVIDIA Corporation GA102GL [RTX A6000] [10de:2230]; a 3090; Intel UHD 630 + RTX 3060; 30系显卡
        RTX 3060 LHR; RTX 3050 6GB; RTX A4000 Ampere; RTXA6000-8Q""",
    "8.7": "Jetson AGX Orin 64GB; Jetson Orin Nano; Orin NX; Jetson Orin Nano Super; Orin",
    "8.9": """RTX4060 laptop; 4090; 4090d; RTX 4090 D; 4070tis; RTX 4070 Ti SUPER; 4070 super; 4080s
        RTX 4050; RTX 3050 A Laptop GPU; L4; L40; L40S; l40s; L20; L40S-48Q; nvidia-l4; g6.xlarge
        g6e.2xlarge; g2-standard-4; RTX 4000 Ada Generation; RTX 4000 SFF Ada; rtx6000ada; A6000 Ada
        RTX 5880; ada; nvidia_rtx_6000_ada_generation; RTX6000-Ada-48Q; Quadro RTX 5000 Ada
        RTX 2000E Ada; RTX 3500; RTX 4000 Ada Generation Laptop GPU; Ada Lovelace; RTX 4060 Ti 16GB
        6000 Ada""",
    "9.0": """H100; NVIDIA H100 80GB HBM3; H100 NVL; h100nvl; h100pcie; H100-SXM5; H100XM-80C; H800; H20
        H20-3e; H200 NVL; GH200 480GB; NVIDIA GH200 144G HBM3e; p5.48xlarge; p5en.48xlarge
        a3-highgpu-8g; hopper; nvidia-h100-mega-80gb; Standard_ND96isr_H100_v5; sm_90a
        nvidia_h100_80gb_hbm3_1g.10gb; DGX H100""",
    "10.0": "B200; HGX B200; GB200; GB200 NVL72; B100; p6-b200.48xlarge; a4-highgpu-8g; sm_100f; 10.0",
    "10.3": "B300; NVIDIA B300 SXM6 AC; GB300; p6-b300.48xlarge",
    "11.0": "Jetson AGX Thor; NVIDIA Thor",
    "12.0": """RTX 5090; 5090d; RTX 5090 D v2; 5070ti; RTX 5060 Laptop GPU; RTX 5050; sm_120; RTX 6000D
        NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition; RTX 6000 Pro; rtxpro6000; RTX Pro 4000
        pro6000; nvidia-rtx-pro-6000; RTX 6000 Blackwell; g7e.2xlarge
        RTX PRO 500 Blackwell Generation Laptop GPU""",
    "12.1": "GB10; (12, 1); 10de-2e12; NVIDIA GB10; DGX Spark; sm_121",
}


def each(text):
    return [name.strip() for line in text.splitlines() for name in line.split(";")]


@pytest.mark.parametrize("capability", NAMES)
def test_names_as_people_type_them(capability):
    def answer(name):
        try:
            return str(GPUS.find(name).capability)
        except InputError as error:
            return error.message

    answers = {name: answer(name) for name in each(NAMES[capability])}
    assert {name: got for name, got in answers.items() if got != capability} == {}


@pytest.mark.parametrize(
    ("name", "among"),
    [
        ("RTX 4000", ["Quadro RTX 4000 [7.5]", "RTX 4000 Ada [8.9]", "RTX PRO 4000 Blackwell [12.0]"]),
        ("rtx6000", ["Quadro RTX 6000 [7.5]", "RTX 6000 Ada [8.9]"]),
        ("RTX 5000 laptop", ["[7.5]", "[8.9]", "[12.0]"]),
        ("6000", ["Quadro 6000 [2.0]", "[12.0]"]),
        ("Titan X", ["GeForce GTX TITAN X [5.2]", "TITAN X (Pascal) [6.1]"]),
        ("Titan", ["TITAN V [7.0]", "TITAN RTX [7.5]"]),
        ("GT 730", ["(GF108) [2.1]", "(GK107) [3.0]", "(GK208) [3.5]"]),
        ("GTX 860M", ["[3.0]", "[5.0]"]),
        ("ampere", ["sm_80", "sm_86"]),
        ("Jetson", ["Jetson Nano", "Jetson Orin"]),
        ("3090 and 4090", ["RTX 3090", "RTX 4090"]),
        ("V100, A100", ["V100", "A100"]),
    ],
)
def test_an_ambiguous_name_lists_its_candidates(name, among):
    with pytest.raises(InputError) as caught:
        GPUS.find(name)
    assert [candidate for candidate in among if candidate not in caught.value.message] == []


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [
        ("RTX 3009", "RTX 3090"),
        ("RTX 4090 Ti", "RTX 4090"),
        ("3080tii", "RTX 3080"),
        ("RTX 580", "GTX 580"),
        ("A1000000", "A1000"),
        ("RTX A6000 Adda", "A6000"),
        ("a100_bigmem", "A100"),
        ("Tesla V10", "V100"),
        ("2204", "10de:2204"),
    ],
)
def test_a_typo_gets_a_suggestion_and_no_guess(name, suggestion):
    with pytest.raises(InputError) as caught:
        GPUS.find(name)
    assert "Did you mean" in caught.value.hint
    assert suggestion in caught.value.hint


@pytest.mark.parametrize(
    "name",
    each("""Radeon RX 7900; RX 580; rx6600; AMD Instinct MI250X; mi300x; Intel Arc A770; Arc Pro A40
        Apple M4; M4; M2 Max; Iluvatar BI-V100; Ascend 910B; 昇腾910; Adreno 740; g4ad.xlarge
        Standard_NV4as_v4; 1002:744c; Intel UHD Graphics 630; Radeon 780M; Radeon Pro V100
        Standard_ND96isr_MI300X_v5; TPU v4; gfx1100"""),
)
def test_other_makers_are_out_of_scope(name):
    with pytest.raises(NotNvidia, match="out of envgen's scope"):
        GPUS.find(name)


@pytest.mark.parametrize(
    "name", ["", " ", "RTX 9999", "rtx", "tesla", "gpu", "11.8", "470.82.01", "sm_99", "86", "x" * 999]
)
def test_what_names_no_gpu_is_refused(name):
    with pytest.raises(InputError):
        GPUS.find(name)


def test_every_name_that_is_printed_can_be_typed_back():
    assert [gpu for gpu in GPUS.all() if GPUS.find(gpu.name) != gpu] == []


def test_every_pci_id_gives_a_name_that_can_be_typed_back():
    for device in load(CATALOG.root / "gpus.json", GeneratedGpus).devices:
        gpu = GPUS.find(f"10de:{device}")
        assert GPUS.find(gpu.name) == gpu, device


@given(
    st.sampled_from(GPUS.all()), st.sampled_from(" _-"), st.sampled_from([str.lower, str.upper, str.title])
)
def test_case_and_separators_do_not_matter(gpu, separator, case):
    assert GPUS.find(case(f"NVIDIA {gpu.name}").replace(" ", separator)) == gpu


PIECES = [
    "rtx",
    "titan",
    "x",
    "a",
    "100",
    "3080",
    "ti",
    " ",
    "-",
    "sm_",
    "8.6",
    "10de:",
    "ada",
    "ga102",
    "٣",
    "²",
]


@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_any_text_gives_a_gpu_or_a_clear_refusal(text):
    try:
        gpu = GPUS.find(text)
    except InputError as error:
        assert error.hint
    else:
        assert GPUS.find(gpu.name) == gpu


def test_architectures_and_arm_hosts():
    assert GPUS.architecture(Capability(8, 9)) == "Ada"
    assert GPUS.architecture(Capability(14, 0)) == "compute capability 14.0"
    names = ["Jetson Orin", "GH200", "DGX Spark", "H200", "RTX 5090"]
    assert [bool(GPUS.find(name).processor) for name in names] == [True, True, True, False, False]


def test_the_command(envgen):
    assert envgen("gpus", "RTX", "3090").out == "GeForce RTX 3090: compute capability 8.6 (Ampere)\n"
    assert envgen("gpus", "g5.xlarge", "--json").json["name"] == "A10G"
    assert "Arm" in envgen("gpus", "Jetson Nano").out
    assert " 3.7  Kepler     Tesla K80\n" in envgen("gpus").out
    assert envgen("gpus", "RTX 4000", "--json").status == 2

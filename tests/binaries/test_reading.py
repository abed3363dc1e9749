import tracemalloc
import zipfile

import pytest
from binaries.samples import bundle, conda_package, dll, elf, entry, pack, wheel, write, zipped
from hypothesis import given, settings
from hypothesis import strategies as st

from envgen.inputs.binaries import inspect_path
from envgen.inputs.binaries.binary import is_cuda_library
from envgen.inputs.binaries.reader import BLOCK
from envgen.model.gpu import BundleGroup

CODE = bundle("70 86", "86") * 3 + bundle("90a 100f")
GROUPS = (BundleGroup(("70", "86"), ("86",), 3), BundleGroup(("90a", "100f"), (), 1))
PACKAGINGS = {
    "bare": lambda content: content,
    "wheel": lambda content: wheel("demo", "1.0", {"demo/lib.so": content}),
    "stored": lambda content: zipped({"lib.so": content}, zipfile.ZIP_STORED),
    "conda": lambda content: conda_package("demo", "1.0", {"a.txt": b"a", "lib/lib.so.1": content}),
    "tar.bz2": lambda content: conda_package("demo", "1.0", {"lib/lib.so.1": content}, old_format=True),
}


def read(tmp_path, content):
    return inspect_path(write(tmp_path, {"download": content}))


@pytest.mark.parametrize("packaging", PACKAGINGS)
def test_an_elf_library_reads_the_same_in_every_packaging(tmp_path, packaging):
    library = elf(CODE, ["libcublas.so.11", "libc.so.6"], relocatable=bundle("52"))
    inspection = read(tmp_path, PACKAGINGS[packaging](library))
    [found] = inspection.libraries
    assert (found.groups, found.needs, inspection.os) == (GROUPS, ("libcublas.so.11",), "linux")


@pytest.mark.parametrize("packaging", ["bare", "wheel"])
def test_a_dll_gives_its_code_and_its_imports(tmp_path, packaging):
    library = dll(CODE, ["KERNEL32.dll", "cudart64_102.dll"], ["cudnn64_7.dll"], relocatable=bundle("52"))
    inspection = read(tmp_path, PACKAGINGS[packaging](library))
    [found] = inspection.libraries
    assert (found.groups, found.needs) == (GROUPS, ("cudart64_102.dll", "cudnn64_7.dll"))
    assert (inspection.os, inspection.cuda, inspection.cudnn) == ("windows", "10.2", "7")


def test_an_incrementally_linked_dll_has_room_between_its_bundles(tmp_path):
    assert read(tmp_path, dll((bundle("80") + bytes(9000)) * 2)).libraries[0].sass == {"80": 2}


def test_relocatable_code_counts_until_it_is_linked(tmp_path):
    assert read(tmp_path, elf(relocatable=CODE)).libraries[0].groups == GROUPS


def test_code_kept_as_data_counts_and_is_told_apart(tmp_path):
    inspection = read(tmp_path, elf(bundle("80"), data=b"text" + bundle("75", "80") * 2))
    [binary] = inspection.binaries
    assert (len(binary.registered), len(binary.embedded)) == (1, 2)
    assert inspection.libraries[0].sass == {"75": 2, "80": 1}


def test_a_signature_in_other_data_or_inside_an_image_is_no_bundle(tmp_path):
    library = elf(bundle("80", payload=bundle("35")), data=bundle("50")[:12] + b"\xff" * 90)
    assert read(tmp_path, library).libraries[0].sass == {"80": 1}


def test_images_of_other_kinds_are_stepped_over(tmp_path):
    link_time_ir = entry(8, "90")
    [found] = read(tmp_path, elf(pack(link_time_ir, entry(2, "80")) + pack(link_time_ir) + pack())).libraries
    assert found.groups == (BundleGroup(("80",), (), 1),)


def test_a_bare_fat_binary(tmp_path):
    assert read(tmp_path, CODE).libraries[0].groups == GROUPS


def test_a_linker_script_in_a_package_is_ignored(tmp_path):
    inspection = read(tmp_path, wheel("demo", "1", {"libc.so": "INPUT(libc.so.6)", "empty.dll": ""}))
    assert (inspection.binaries, inspection.backend) == ((), "cpu")


@pytest.mark.parametrize("before", [1, 4, 7, 8, 12, 20, 70])
@pytest.mark.parametrize("packaging", ["bare", "wheel"])
def test_a_bundle_across_the_end_of_a_block(tmp_path, packaging, before):
    start = elf(CODE).index(CODE)
    library = elf(CODE, data=bytes(BLOCK - start - before))
    assert read(tmp_path, PACKAGINGS[packaging](library)).libraries[0].groups == GROUPS


@pytest.mark.parametrize("packaging", ["wheel", "conda"])
def test_a_large_member_streams_and_names_that_have_gone_by_are_fetched_again(tmp_path, packaging):
    library = elf(CODE, ["libcudart.so.12"], filler=100 * BLOCK)
    path = write(tmp_path, {"big": PACKAGINGS[packaging](library)})
    tracemalloc.start()
    [found] = inspect_path(path).libraries
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.groups, found.needs) == (GROUPS, ("libcudart.so.12",))
    assert peak < 0.6 * len(library)


ARCHITECTURES = st.frozensets(st.sampled_from(["35", "61", "86", "90", "90a", "100f", "120"]), max_size=4)


@settings(max_examples=50)
@given(
    st.lists(st.tuples(ARCHITECTURES, ARCHITECTURES, st.integers(0, 32)), min_size=1),
    st.sampled_from([elf, dll]),
)
def test_what_is_packed_is_counted(tmp_path_factory, bundles, wrap):
    code = b"".join(bundle(" ".join(sass), " ".join(ptx)) + bytes(padding) for sass, ptx, padding in bundles)
    [binary] = read(tmp_path_factory.getbasetemp(), zipped({"a.so": wrap(code)})).binaries
    found = [(set(code.sass), set(code.ptx)) for code in binary.registered]
    assert found == [(sass, ptx) for sass, ptx, _ in bundles if sass or ptx]


def test_cuda_libraries_are_told_from_their_namesakes():
    cuda = ["libcudart-80664282.so.10.2", "cublasLt64_11.dll", "libcudnn_ops_infer.so.8", "nvrtc64_112_0.dll"]
    others = ["libc10_cuda.so", "libcurl.so.4", "libcups.so.2", "libcuda_helpers.so"]
    assert [name for name in cuda + others if is_cuda_library(name)] == cuda

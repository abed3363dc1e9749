import os
import zipfile

import pytest
from binaries.samples import bundle, conda_package, dll, elf, pack, wheel, write, zipped
from hypothesis import given, settings
from hypothesis import strategies as st

from envgen.errors import InputError
from envgen.inputs.binaries import fatbin, inspect_path

CODE = bundle("70 86", "86") * 2
LIBRARY = elf(CODE, ["libcudart.so.12"])
SAMPLES = {
    "elf": LIBRARY,
    "dll": dll(CODE, ["cudart64_12.dll"], ["cudnn64_9.dll"]),
    "fatbin": bundle("70 86", "86"),
    "wheel": wheel("demo", "1", {"a.so": LIBRARY}),
    "conda": conda_package("demo", "1", {"a.so": LIBRARY}),
    "tar.bz2": conda_package("demo", "1", {"a.so": LIBRARY}, old_format=True),
}


def refusal(folder, content):
    with pytest.raises(InputError) as caught:
        inspect_path(write(folder, {"sample": content}))
    assert caught.value.hint
    return caught.value.message


@pytest.mark.parametrize("kind", SAMPLES)
def test_every_truncation_is_reported(tmp_path, kind):
    content = SAMPLES[kind]
    for size in range(9, len(content) - 16, 11):
        assert "sample is damaged" in refusal(tmp_path, content[:size]), size


@settings(max_examples=600)
@given(
    st.sampled_from(sorted(SAMPLES)),
    st.lists(
        st.tuples(st.integers(0, 5000), st.binary(min_size=1, max_size=8) | st.just(b"\xff" * 8)),
        min_size=1,
        max_size=4,
    ),
    st.booleans(),
)
def test_any_overwriting_gives_an_answer_or_a_clear_error(tmp_path_factory, kind, edits, streamed):
    content = bytearray(SAMPLES[kind])
    for offset, replacement in edits:
        start = offset % len(content)
        content[start : start + len(replacement)] = replacement
    sample = zipped({"a.so": bytes(content)}) if streamed and kind in ("elf", "dll") else bytes(content)
    try:
        inspection = inspect_path(write(tmp_path_factory.getbasetemp(), {"fuzzed": sample}))
    except InputError as error:
        assert "fuzzed" in error.message
    else:
        assert sum(library.bundles for library in inspection.libraries) <= 2
        assert inspection.cuda is None or inspection.cuda[0].isdigit()


def test_an_overwritten_entry_is_not_passed_over(tmp_path):
    broken = bytearray(CODE)
    broken[24:32] = b"\xff" * 8
    assert "cut short or overwritten" in refusal(tmp_path, elf(bytes(broken)))


def test_a_bundle_whose_signature_is_gone_is_missed(tmp_path):
    lost = b"gone" + bundle("70", payload=bytes(5000))[4:]
    assert "cut short or overwritten" in refusal(tmp_path, elf(CODE + lost + CODE))


def test_a_wrong_checksum_names_the_member(tmp_path):
    content = bytearray(zipped({"demo/a.so": LIBRARY}))
    content[content.index(b"PK\x01\x02") + 16] ^= 1
    message = refusal(tmp_path, bytes(content))
    assert "demo/a.so in" in message and "checksum" in message


def test_limits_are_refused(tmp_path, monkeypatch):
    assert "larger than 8 MiB" in refusal(tmp_path, zipped({"a.dist-info/METADATA": bytes(9 * 2**20)}))
    assert "compression method" in refusal(tmp_path, zipped({"a.so": LIBRARY}, zipfile.ZIP_LZMA))
    monkeypatch.setattr(fatbin, "MAX_HEADERS", 100)
    assert "over 100 GPU images" in refusal(tmp_path, elf(pack() * 101))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "is empty"),
        (b"<html>404</html>", "not a file that envgen can inspect"),
        (LIBRARY[:18] + b"\xbe\0" + LIBRARY[20:], "not a file that envgen can inspect"),  # a bare cubin
    ],
)
def test_other_files_are_named_as_such(tmp_path, content, expected):
    assert expected in refusal(tmp_path, content)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.so")
    with pytest.raises(InputError, match="not a regular file"):
        inspect_path(tmp_path / "pipe.so")
    assert inspect_path(tmp_path).binaries == ()

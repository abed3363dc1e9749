import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.util.text import decode, read_text

NODES = "NODELIST PARTITION GRES\ngpu[01-04] {0} gpu:a100:4\ngpu05 {0} gpu:v100:2\n"


@pytest.mark.parametrize(
    ("word", "encoding"),
    [("général", "cp1252"), ("général", "utf-8"), ("训练队列", "gbk"), ("–无", "utf-8"), ("gpu组", "utf-8")],
)
def test_a_partitions_name_survives_its_encoding(tmp_path, word, encoding):
    (tmp_path / "nodes").write_text(NODES.format(word), encoding, newline="\r\n")
    assert read_text(tmp_path / "nodes") == NODES.format(word)


@given(st.text("a1=.*<>,é组★😀＝ \n", max_size=12))
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode()) == text

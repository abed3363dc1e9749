"""Spot the names of GPUs in free text, such as a bug report or a log."""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from envgen.catalog.gpus.lookup import GpuNames
from envgen.model import Gpu

# Every repeat is bounded, so a search takes linear time.
_BRAND = r"(?:(?:nvidia|geforce|tesla|quadro|rtx|gtx|gt(?= ?\d{3})|pro|英伟达)(?:\((?:r|tm)\))?[ _-]{0,2})"
_TAIL = (
    r"(?:[ _-]{0,2}\(?(?:ti|super|sff|ada|blackwell|pascal|maxwell|laptop|mobile|笔记本|\d{1,3}gb?"
    r"|(?-i:A(?= Laptop)|D))){0,4}"
)
_GEFORCE = r"(?:[1-5]0[5-9]0|16[356]0)"
_END = r"(?![a-z0-9])"
_SELF_EVIDENT = (
    r"(?:[rg]tx[ _-]?)?titan(?:[ _-]?(?:xp|x|v|z|black|rtx))?",
    r"jetson(?:[ _-]?(?:agx|nano|orin|xavier|thor|tx[12]|tk1)){1,3}",
    # "nvidia 460" is a driver.
    rf"(?!pro|nvidia\W+\d{{3}}(?![\dm]))(?:{_BRAND}{{1,4}}|(?-i:GRID) (?=[a-z]))"
    rf"(?:[a-z]{{1,2}}[ -]?)?\d{{1,4}}[a-z]{{0,2}}?",
    rf"{_GEFORCE}(?= ?(?:显卡|笔记本|(?:ti|super|gpus?|cards?|laptop)(?![a-z])))",
    r"(?<![.#])(?-i:[AHVP]100|[AH]800|G?[HB]200|A10G|L40S|K80|A[2-6][05]00|MX[1-5]\d0)s??",
    r"[ahklmptv]\d{1,4}[a-z]?(?=[ _-]?(?:(?:gpus?|cards?)\b|sxm|pcie|显卡))",
)
# After these words a bare model is a GPU, unless a unit or more of a number follows.
_INTRODUCTION = (
    r"(?:(?:gpu|card)(?: model| type)?(?: is(?: an?)? | ?: ?)|my (?=\d)"
    r"|(?:显卡|gpu(?=[是为型]))(?:型号)?[是为: ]{0,2}|(?=笔记本))"
)
_QUANTITY = r"(?![.,]\d| ?(?:[x×*/] ?\d{3}|%|[kmg]i?b\b|mhz|ms\b|px\b|bytes|steps|images|samples))"
_MENTION = re.compile(
    rf"(?:(?<![a-z0-9])|(?<=\dx))(?:(?:{'|'.join(_SELF_EVIDENT)}){_TAIL}{_END}|{_INTRODUCTION}"
    rf"(?P<introduced>(?:笔记本 ?)?(?:{_GEFORCE}|[ahklmptv]\d{{1,4}}[a-z]??){_TAIL}){_END}{_QUANTITY})",
    re.IGNORECASE | re.ASCII,
)


class Mention(NamedTuple):
    text: str
    start: int  # in the text after NFKC normalisation
    gpu: Gpu | None  # None: the name is ambiguous or unknown


def mentions_in(text: str, gpus: GpuNames) -> Iterator[Mention]:
    for found in _MENTION.finditer(unicodedata.normalize("NFKC", text.replace("™", " "))):
        group = "introduced" if found["introduced"] else 0
        yield Mention(found[group], found.start(group), gpus.recognise(found[group]))

"""Split a GPU's name into words, however it was typed."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LINES = frozenset({"geforce", "gtx", "gts", "gt", "rtx", "quadro", "tesla", "grid", "nvs", "cmp"})
BRANDS = LINES | {"nvidia", "titan", "jetson"}
GRADES = frozenset({"ti", "super"})

_SAME = {"mobile": "laptop", "notebook": "laptop", "maxq": "laptop", "lovelace": "ada"}
# Words that people run together, as in "teslav100" or "rtx6000ada"; the longest first.
_RUN_TOGETHER = re.compile(
    "blackwell|notebook|geforce|maxwell|nvidia|quadro|laptop|mobile|jetson|pascal|xavier|tesla|titan|super"
    "|black|grid|maxq|pcie|orin|nano|rtx|gtx|gts|nvs|cmp|pro|ada|sff|nvl|gpu|agx|lhr|gt|ti"
)
_NOISE = re.compile(
    r"""(?<![a-z0-9])\d+[cg]\.\d+g[b.]\S*            # a MIG profile
      | (?:(?<![a-z0-9])|(?<=ti)|(?<=per)|(?<=\ds))\d{1,3}(?:\.\d)?\ ?g(?:i?b)?(?![a-z0-9])  # memory
      | (?<=[a-z]\d00)(?:16|32|40|80)(?:gb?)?(?![a-z0-9])
      | \d+\ ?mi?b\b | (?<![\w.])\d+(?:\.\d+)+\b    # a version
      | (?<=-)(?:\d\d?[abcq]|3e)\b                   # a vGPU profile
      | sxm\d? | hbm\d?e? | g?ddr\dx? | nvl\d+ | \brev\b\.?\ ?\w+ | (?<![a-z])v[2-9]\b
      | \(uuid:[^)]*\)? | \b(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.\d\b  # nvidia-smi -L, lspci
      | (?<![a-z0-9])\d\d?\ ?x(?=[^a-z]|rtx|gtx|[a-z]\d)  # a count
    """,
    re.VERBOSE,
)


class Word(NamedTuple):
    text: str
    glued: bool  # nothing parts it from the word before


class Model(NamedTuple):
    """A model number with its letters, such as A-10-G; `start` and `end` index the words."""

    prefix: str
    number: str
    suffix: str
    start: int
    end: int

    @property
    def key(self) -> str:
        return self.prefix + self.number + self.suffix


def split_words(text: str) -> list[Word]:
    """Give the runs of letters and of digits in lower-case `text`, without sizes and board details."""
    text = _NOISE.sub(" ", re.sub(r"max[ _-]q", "maxq", text).replace("_", "-"))
    words = []
    previous_end = -1
    for run in re.finditer(r"[a-z]+|[0-9]+", text):
        for position, part in enumerate(_separate(run[0])):
            words.append(Word(_SAME.get(part, part), position > 0 or run.start() == previous_end))
        previous_end = run.end()
    return words


def models_in(words: Sequence[Word]) -> Iterator[list[Model]]:
    """For each number, give the ways to read it with the letters beside it, the fullest first."""
    for index, word in enumerate(words):
        if word.text.isdigit():
            prefixes = _letters(words[index - 1].text if index else "", word.glued)
            after = words[index + 1] if index + 1 < len(words) else Word("", False)
            starts_next_model = index + 2 < len(words) and words[index + 2].text.isdigit()
            taken = starts_next_model and words[index + 2].glued
            suffixes = [""] if taken else _letters(after.text, after.glued)
            yield [
                Model(prefix, word.text, suffix, index - bool(prefix), index + 1 + bool(suffix))
                for prefix in prefixes
                for suffix in suffixes
            ]


def model_of(product_name: str) -> str | None:
    """Give the key under which a product is filed, such as `a10g` or `3080`."""
    return next((readings[0].key for readings in models_in(split_words(product_name.lower()))), None)


def _letters(text: str, glued: bool) -> list[str]:
    if not text.isalpha() or len(text) > 2 or text in LINES or text in GRADES:
        return [""]
    return [text] if glued and text not in ("x", "oc", "fe") else [text, ""]


def _separate(run: str) -> list[str]:
    parts = []
    rest = run
    if (known := _RUN_TOGETHER.search(rest, 1)) and known.start() == 1 and known.end() > 3:
        parts, rest = [rest[0]], rest[1:]  # the "s" of "v100spcie"
    while known := _RUN_TOGETHER.match(rest):
        parts.append(known[0])
        rest = rest[known.end() :]
    if len(rest) > 2 or (parts == ["ti"] and rest not in ("", "s", "m")):
        return [run]
    return [*parts, rest] if rest else parts

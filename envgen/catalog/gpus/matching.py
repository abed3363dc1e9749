"""Find the cards that the words of a name can stand for."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from envgen.catalog.gpus.chips import Card, Chips
from envgen.catalog.gpus.words import BRANDS, GRADES, LINES, Model, Word, models_in, split_words

_CHIP = re.compile(r"(?<![a-z0-9])((?:g[fkmpvahb]|tu|ad)\d\d[\dab])b?(?:gl)?m?(?![a-z0-9])")
# Data-centre models whose boards and vGPUs add letters, as in V100X or H100XM.
_MANY_BOARDS = re.compile(r"[pvahb][1238]00")
_QUALIFIERS = GRADES | {"laptop", "pro"}


class NameMatch(NamedTuple):
    """`cards` fit the name. If `doubtful`, they fit only a part of it, and are mere suggestions."""

    cards: list[Card]
    doubtful: bool = False


class TypedName:
    """A lower-case name, read against the table."""

    def __init__(self, text: str, table: Chips) -> None:
        self._table = table
        self.chip: str | None = None
        self.words = split_words(_CHIP.sub(self._take_chip, text))
        self.said = frozenset(word.text for word in self.words)
        self.branded = bool(self.said & BRANDS)
        self._architectures = {row.architecture.lower() for row in table.generations.values()} & self.said

    def read(self) -> NameMatch:
        mentions, used = self._aliases()
        misfits: list[Card] = []
        for readings in self._numbers(used):
            fitting = ((model, found) for model in readings if (found := self._products(model)))
            if fit := next(fitting, None):
                mentions.append(fit[1])
                used.update(range(fit[0].start, fit[0].end))
            else:
                bare = readings[0].prefix + readings[0].number
                misfits += self._table.cards(self._table.models.get(bare, {}))
        if not mentions:
            mentions = [self._without_model()]
        cards = [card for mention in mentions for card in mention]
        if not cards:
            return NameMatch(misfits, doubtful=True)
        return NameMatch(cards, self._has_strange_words(used))

    def _take_chip(self, found: re.Match[str]) -> str:
        if found[1].upper() not in self._table.chips:
            return found[0]
        self.chip = found[1].upper()
        return " "

    def _aliases(self) -> tuple[list[list[Card]], set[int]]:
        """Match the phrases in `gpus.toml`; one that ends in a more exact word displaces the rest."""
        texts = [word.text for word in self.words]
        spans = [
            (start, end)
            for start in range(len(texts))
            for end in range(start + 1, min(start + 4, len(texts)) + 1)
            if tuple(texts[start:end]) in self._table.aliases
        ]
        if not spans:
            return [], set()
        start, end = max(spans, key=lambda span: (span[1], -span[0]))
        cards = self._fitting_hardware(self._table.cards(self._table.aliases[tuple(texts[start:end])]))
        if self.said & {"geforce", "gtx"} and end - start > 1:
            cards = _prefer(cards, lambda card: "GeForce" in card.name)
        return [cards], {index for span in spans for index in range(*span)}

    def _numbers(self, used: set[int]) -> Iterator[list[Model]]:
        """Give the numbers that may be models. Beside a clear model, a short bare one is something else."""
        numbers = [readings for readings in models_in(self.words) if readings[-1].end - 1 not in used]
        clear = [readings for readings in numbers if self._is_clear(readings[-1])]
        yield from clear if clear or used else numbers

    def _is_clear(self, model: Model) -> bool:
        after_brand = model.start > 0 and self.words[model.start - 1].text in BRANDS
        return bool(model.prefix) or after_brand or len(model.number) == 4

    def _products(self, model: Model) -> list[Card]:
        said = set(self.said)
        following = [word.text for word in self.words[model.end : model.end + 2]]
        if model.suffix == "s" or following == ["ti", "s"]:
            said.add("super")
        if model.suffix == "m":
            said.add("laptop")
        for key in self._keys(model):
            cards = self._fitting_hardware(self._table.cards(self._table.models.get(key, {})))
            if key[0].isdigit():
                cards = _fitting_grade(_fitting_line(cards, said), said)
            elif self.said & GRADES:
                continue
            if cards:
                cards = _prefer(cards, lambda found: ("Laptop" in found.name) == ("laptop" in said))
                return sorted(cards, key=lambda found: len(_words_of(found) - said))
        return []

    def _keys(self, model: Model) -> Iterator[str]:
        bare = model.prefix + model.number
        known = self._table.models.get(bare, {})
        if "laptop" in self.said and not model.suffix and not any("Laptop" in name for name in known):
            yield bare + "m"  # before Pascal a laptop's GPU had an M, and often another chip
        yield model.key
        if _MANY_BOARDS.fullmatch(bare) or (model.suffix in ("s", "m", "p") and len(model.number) == 4):
            yield bare
        if model.prefix == "a" and len(model.number) > 2 and self.said & {"ada", "blackwell"}:
            yield model.number  # "A6000 Ada" is what people call the RTX 6000 Ada
        if model.suffix == "k" and "rtx" in self.said:
            yield bare + "000"

    def _fitting_hardware(self, cards: Sequence[Card]) -> list[Card]:
        return [
            card
            for card in cards
            if (not self.chip or self._table.chips[self.chip] == card.capability)
            and self._architectures <= {self._table.generations[card.capability].architecture.lower()}
        ]

    def _without_model(self) -> list[Card]:
        """Read a name that gives only a chip or an architecture."""
        if self.chip:
            sold_as = self._table.models.get(self.chip.lower()) if "quadro" in self.said else None
            by_chip = Card(self.chip, self.chip, self._table.chips[self.chip])
            return self._table.cards(sold_as) if sold_as else [by_chip]
        if self.said - {"nvidia", "gpu"} != self._architectures:
            return []
        return [
            Card(f"sm_{capability.major}{capability.minor}", "", capability)
            for capability, row in self._table.generations.items()
            if row.architecture.lower() in self._architectures and not row.processor
        ]

    def _has_strange_words(self, used: set[int]) -> bool:
        known = BRANDS | _QUALIFIERS | self._architectures | self._table.filler
        strange = [
            (index, word)
            for index, word in enumerate(self.words)
            if index not in used and word.text not in known and not _is_detail(word)
        ]
        if any(word.glued and index - 1 in used and len(word.text) > 1 for index, word in strange):
            return True
        if not strange or self.chip:
            return False
        if not self.branded and not self.said & GRADES:
            return True
        from difflib import get_close_matches

        deciding = ["ada", "blackwell", "laptop", "mobile", "super"]
        return any(get_close_matches(word.text, deciding, cutoff=0.8) for _, word in strange)


def _is_detail(word: Word) -> bool:
    return word.text.isdigit() or (word.text in ("g", "gb") and word.glued)


def _words_of(card: Card) -> set[str]:
    return set(card.name.lower().split())


def _prefer(cards: list[Card], wanted: Callable[[Card], bool]) -> list[Card]:
    return [card for card in cards if wanted(card)] or cards


def _fitting_line(cards: list[Card], said: set[str]) -> list[Card]:
    """A bare number belongs to several lines: keep those named, allowing for the usual mix-ups."""
    lines = said & LINES
    cards = [card for card in cards if lines <= _lines_called(card)]
    if "pro" in said:
        cards = _prefer(cards, lambda card: "PRO" in card.name)
    if lines <= {"geforce"}:
        return _prefer(cards, lambda card: lines <= _words_of(card))
    telling = (LINES | {"ada", "pro"}) - {"geforce"}
    return _prefer(cards, lambda card: _words_of(card) & telling == said & telling)


def _lines_called(card: Card) -> set[str]:
    lines = _words_of(card) & LINES
    if "geforce" in lines:
        return lines | {"gt", "gtx"} | ({"rtx"} if card.capability.major >= 6 else set())
    return lines | ({"quadro", "geforce"} if lines & {"rtx", "nvs"} else set())


def _fitting_grade(cards: list[Card], said: set[str]) -> list[Card]:
    return [card for card in cards if _words_of(card) & GRADES == said & GRADES]

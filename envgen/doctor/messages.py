"""Sentences as a key and its facts, so that each language builds its own."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from envgen.catalog.diagnostics import Diagnostics, Language
from envgen.model import Product

_SPACE_INSIDE_CHINESE = re.compile(r"(?<=[\u4e00-\u9fff，。）]) (?=[\u4e00-\u9fff，。（])")


class Message:
    """A field may be text, another message, or a list of either."""

    def __init__(self, key: str, /, **fields: object) -> None:
        self.key = key
        self.fields = fields


@dataclass(frozen=True)
class Step:
    text: Message
    commands: tuple[str, ...] = ()
    remarks: tuple[Message, ...] = ()
    alternative: bool = False  # to the step before it


def title(framework: Product | None) -> str | Message:
    return framework.title if framework else Message("the-framework")


class Speaker(NamedTuple):
    """Puts messages into one language."""

    diagnostics: Diagnostics
    language: Language

    def __call__(self, message: object) -> str:
        if isinstance(message, list):
            return self(Message("comma")).join(self(item) for item in message)
        if not isinstance(message, Message):
            return str(message)
        template = self.diagnostics.messages[message.key][self.language]
        text = template.format_map({name: self(field) for name, field in message.fields.items()})
        return _SPACE_INSIDE_CHINESE.sub("", text).strip() if message.fields else text

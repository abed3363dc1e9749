"""The failures that envgen expects, each with the exit status that it maps to."""

from collections.abc import Iterable


class EnvgenError(Exception):
    """A failure with a cause, a next step and, where known, commands that do work."""

    status = 1

    def __init__(self, message: str, hint: str | None = None, alternatives: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.alternatives = tuple(alternatives)

    @property
    def text(self) -> str:
        lines = [f"envgen: {self.message}", *([self.hint] if self.hint else [])]
        if self.alternatives:
            lines += ["Try:", *(f"  {command}" for command in self.alternatives)]
        return "\n".join(lines)


class Refusal(EnvgenError):
    """The question is sound and the answer is no."""

    status = 1


class InputError(EnvgenError):
    """The input is bad or ambiguous."""

    status = 2


class ExternalError(EnvgenError):
    """The network, the disk or an installer failed."""

    status = 3

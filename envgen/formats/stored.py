"""The base of every format that users store: validated once, and versioned."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from envgen.errors import InputError

# These values are written into scripts, so their alphabets are narrow.
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Word = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.+!-]*$", max_length=255)]
Url = Annotated[str, StringConstraints(pattern=r"^https?://[A-Za-z0-9._~:/?@!&*+,=%\[\]-]+$")]
Line = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028\u2029]*$")]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def from_data(cls, data: object, source: Path | str, newest_format: int = 1) -> Self:
        written = data.get("format") if isinstance(data, dict) else None
        if isinstance(written, int) and written > newest_format:
            raise InputError(f"{source} has format {written}, from a newer envgen.", "Upgrade envgen.")
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"])) or "the top level"
            raise InputError(
                f"{source} is not as envgen wrote it: at {key}: {first['msg']}.",
                "Restore the file, or make it again.",
            ) from None

    def to_data(self) -> dict[str, object]:
        return self.model_dump(mode="json", exclude_defaults=True)

"""Understand one line of a pip requirements file, or one conda dependency."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from envgen.errors import InputError
from envgen.inputs.requirements.locations import git_location, located, split_location
from envgen.inputs.requirements.pip_options import PipOption, expand_variables, split_line
from envgen.model import IndexOption, Problem, Requirement, Requirements, Source, pip_requirement
from envgen.net.addresses import is_default_index
from envgen.util.credentials import Address, with_logins_escaped
from envgen.util.quoting import redact

__all__ = ["git_location", "parse_conda_line", "parse_pip_line"]

MAX_LINE = 200_000  # a requirement with a hash for every platform takes about 20,000
MAX_REQUIREMENTS = 10_000
_LONGEST_REQUIREMENT = 8_000

CONDA_LISTING = re.compile(r"[\w.-]+=[\w.+!-]+=(?:[\w.+]+|<pip>)")
_MARKER = re.compile(r"""\s*;\s*(?=$|[("']|(?:python|sys|platform|os|implementation)[_.]|extra\b)""")
_TYPOGRAPHY = str.maketrans("‘’“”", "''\"\"", "\u200b\u200c\u200d\u2060")
# What pip took before 24.1, and what it meant: >=1.16.*, <=1.16.*, ~=1.16.*, >=1.8+cu111, ~=1, >=1<2.
_OLD_SPECIFIERS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    (r"([<>=]\s*\d[\w.*+]*+)\s*(?=[<>]|[!~=]=)", r"\1,"),
    (r"(?:\.[*xX])++(?![\w.])", ".*"),
    (r"~=(?=\s*[\d.]+\.\*)", "=="),
    (r"~=\s*(\d+)(?![\w.])", r"==\1.*"),
    (r"<=\s*((?:\d+\.)*)(\d{1,9})\.?\*", lambda found: f"<{found[1]}{int(found[2]) + 1}"),
    (r"([<>]=?\s*[\d.]*\d)\.?\*", r"\1"),
    (r"((?:[<>]=?|~=)\s*\d[\w.]*)\+[\w.]+", r"\1"),
)

Include = Callable[[Address, bool], None]  # is given the file's name, and whether it holds constraints


def parse_pip_line(
    text: str,
    source: Source,
    editable: bool = False,
    *,
    environment: Mapping[str, str] | None = None,
    include: Include | None = None,
) -> Requirements:
    """Read a requirement, an address or a path, and any options.

    `${NAME}` is filled in from `environment`. A stranger's file gets none, or it could send out a secret.
    """
    if len(text) > MAX_LINE:
        return problem(source, text, f"is longer than {MAX_LINE:,} characters.")
    written = text = with_logins_escaped(text)
    try:
        text, variables = expand_variables(text, environment or {})
    except KeyError as unset:
        why = "which is not set" if environment is not None else "which only a file given to -r may do"
        return problem(source, written, f"uses the variable {unset.args[0]}, {why}.")
    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).strip()
    if text.replace("\t", " ").isprintable():
        found = _PipLine(source, variables, include).read(text, editable)
    else:
        found = problem(source, text, "holds control characters. Write one requirement a line.")
    if variables:
        found.problems = [replace(one, text=redact(written)) for one in found.problems]
    return found


def parse_conda_line(text: str, source: Source, exported: bool = False) -> Requirements:
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).strip()
    if from_pip := re.fullmatch(r"([^=]+)==?([^=]+)=(?:pypi_0|<pip>)", text):
        return listed_release(from_pip[1], from_pip[2], source)
    invalid = problem(source, text, "is not a conda dependency. Write NAME or NAME=VERSION.")
    if len(text) > _LONGEST_REQUIREMENT or text.count("(") > 20:
        return invalid
    try:
        spec = MatchSpec(re.sub(r"\s*([=<>!~,]+)\s*", r"\1", text.rpartition("::")[2]))
        name = spec.name.normalized or ""
    except (InvalidMatchSpecError, ValueError):
        return invalid
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]*", name):
        return invalid
    # Build strings belong to one channel and one OS, so only the version carries over.
    version = "" if spec.version in (None, "*") else str(spec.version)
    exported = exported or bool(CONDA_LISTING.fullmatch(text))
    return Requirements([Requirement(name, version, source, "conda", exported=exported)])


def listed_release(name: str, version: str, source: Source) -> Requirements:
    """Read a package that pip had installed. Nobody typed it, so a version that pip now refuses gives way."""
    for pin in (f"=={version}", ""):
        try:
            one = pip_requirement(name + pin, source)._replace(exported=True)
        except ValueError:
            continue
        note = f"{source}: {version[:40]!r} is no version that pip takes, so that of {name} is left open."
        return Requirements([one], notes=[] if pin else [note])
    return problem(source, name, "is not the name of a package.")


def python_requirement(specifier: str, source: Source) -> Requirement:
    """Python comes from conda, where `==3.7` would mean 3.7.0 and no later patch."""
    parts = (re.sub(r"^===?(\d+(\.\d+)?)(\.\*)?$", r"\1.*", part.strip()) for part in specifier.split(","))
    return Requirement("python", ",".join(parts), source, "conda")


def problem(source: Source, text: str, advice: str) -> Requirements:
    return Requirements(problems=[Problem(source, redact(text[:MAX_LINE])[:200], advice)])


def too_many_requirements(file: str) -> InputError:
    return InputError(
        f"{file} brings the requirements to more than {MAX_REQUIREMENTS:,}.",
        "Check that it is the right file.",
    )


@dataclass
class _PipLine:
    source: Source
    variables: Mapping[str, str]
    include: Include | None

    def read(self, text: str, editable: bool) -> Requirements:
        try:
            wanted, options = split_line(text)
        except ValueError as error:
            return problem(self.source, str(error), "is not a requirements option, or lacks its value.")
        if not (wanted or options):
            return problem(self.source, text, _advice(text))
        found = Requirements()
        for one in wanted:
            found.extend(self._requirement(one, editable))
        for option in options:
            if option.name != "--hash" or not wanted:
                found.extend(self._option(option))
        digests = [value.lower().partition(":") for name, value in options if name == "--hash" and wanted]
        hashes = frozenset(digest for kind, _, digest in digests if kind == "sha256")
        found.items = [one._replace(hashes=hashes) for one in found.items]
        if not all(re.fullmatch(r"[0-9a-f]{64}", digest) for digest in hashes):
            return problem(self.source, wanted[0], "has a sha256 that is not 64 hexadecimal digits.")
        if digests and not hashes:
            found.notes.append(f"{self.source}: its hashes are not checked, since none of them is a sha256.")
        return found

    def _option(self, option: PipOption) -> Requirements:
        name, value = option
        if name == "--editable":
            return self._requirement(value, editable=True)
        address = Address(value, self.variables)
        if name in ("--requirement", "--constraint"):
            if not self.include:
                return problem(self.source, address, "is a file to include. Pass it with -r.")
            self.include(address, name == "--constraint")
            return Requirements()
        if name == "--find-links":
            return Requirements(indexes=[IndexOption("find-links", address, self.source)])
        if name in ("--index-url", "--extra-index-url"):
            # PyPI is asked in any case, and through the user's mirror.
            return Requirements(
                indexes=[IndexOption("index", address, self.source)] * (not is_default_index(address))
            )
        # A setting or a variable may hold a secret, so only names of packages are repeated.
        shown = f"{name} {value}" if name.endswith("-binary") and not self.variables else name
        return Requirements(notes=[f"{self.source}: the option {shown} has no effect on a lock."])

    def _requirement(self, text: str, editable: bool) -> Requirements:
        if len(text) > _LONGEST_REQUIREMENT:
            return problem(self.source, text, "is too long. Write one requirement a line.")
        if CONDA_LISTING.fullmatch(text):
            return parse_conda_line(text, self.source)
        start, *marker = _MARKER.split(text, maxsplit=1)
        condition = f"; {marker[0]}" if any(marker) else ""
        if not (parts := split_location(start, editable)):
            return self._release(start, condition, text)
        name, extras, location = parts
        try:
            plain = pip_requirement(f"{name or 'unnamed'}[{extras}]{condition}", self.source)
        except (ValueError, RecursionError):
            return problem(self.source, text, "has a name, extras or a marker that cannot be read.")
        try:
            return located(
                plain._replace(spelling=name, editable=editable), Address(location, self.variables)
            )
        except ValueError as advice:
            return problem(self.source, text, str(advice))

    def _release(self, start: str, condition: str, written: str) -> Requirements:
        start = start.partition("#")[0]
        for spelling in dict.fromkeys((start, _modernised(start))):
            try:
                one = pip_requirement(spelling + condition, self.source)
            except (ValueError, RecursionError):
                continue
            if one.name == "python" and one.marker:
                return problem(self.source, written, "makes the Python depend on a marker. Use --python.")
            notes = [f"{self.source}: {written} is read as {one}."] * (spelling != start)
            return Requirements(
                [python_requirement(one.specifier, self.source) if one.name == "python" else one], notes=notes
            )
        return problem(self.source, written, _advice(written))


def _modernised(text: str) -> str:
    for pattern, replacement in _OLD_SPECIFIERS:
        text = re.sub(pattern, replacement, text)
    return text


def _advice(text: str) -> str:
    if re.fullmatch(r"[\w.-]+(\s*=\s*|\s+)v?\d[\w.*+]*", text):
        return "is not a requirement. Write {}=={}.".format(*re.split(r"[\s=]+", text))
    return "is not a requirement. Write NAME, NAME==VERSION or NAME>=VERSION."

"""`python -m envgen.measure`: the maintainers' commands."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from envgen.catalog import Catalog
from envgen.errors import EnvgenError, ExternalError, Refusal
from envgen.measure.measuring import measure_builds
from envgen.measure.shipped_locks import file_record, missing_files, regenerate
from envgen.net.registries import Registries
from envgen.util import progress
from envgen.util.paths import MATRICES


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with progress.showing():
            print(options.run(options) or "Done.")
    except KeyboardInterrupt:
        print("Interrupted. Run the same command again to carry on.", file=sys.stderr)
        return 130
    except (EnvgenError, OSError) as error:
        failure = error if isinstance(error, EnvgenError) else ExternalError(f"{error}.", "Check the disk.")
        print(failure.text, file=sys.stderr)
        return failure.status
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m envgen.measure", description="Regenerate matrices/.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    builds = commands.add_parser("builds", help="measure the releases that are not yet in measured/")
    builds.add_argument(
        "names", nargs="*", metavar="NAME", help="products, or tables of measure.toml (default: all)"
    )
    builds.add_argument("--match", type=_pattern, default="", help="a pattern on PACKAGE-VERSION-OS")
    builds.add_argument("--matrices", type=Path, default=MATRICES, help="the folder with measure.toml")
    builds.set_defaults(run=_builds)
    locks = commands.add_parser("locks", help="solve the shipped locks again")
    locks.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    locks.set_defaults(run=lambda given: regenerate(given.names, Catalog()))
    check = commands.add_parser("check-locks", help="check that the shipped locks' files still exist")
    check.set_defaults(run=_check_locks)
    record = commands.add_parser("record", help="file the record of a shipped lock as evidence")
    record.add_argument("file", type=Path)
    record.set_defaults(run=lambda given: f"Wrote {file_record(given.file, Catalog())}.")
    return parser


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def _builds(given: argparse.Namespace) -> str:
    count = measure_builds(Catalog(given.matrices), Registries(), given.names, given.match)
    return f"New measurements: {count}."


def _check_locks(_: argparse.Namespace) -> str:
    if missing := missing_files(Catalog()):
        raise Refusal(
            "These locked files are gone:\n" + "\n".join(f"  {file}" for file in missing),
            "Run `python -m envgen.measure locks NAME` for the locks that hold them.",
        )
    return "Every locked file still exists."


if __name__ == "__main__":
    sys.exit(main())

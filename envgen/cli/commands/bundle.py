from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from envgen.api.bundle import bundle
from envgen.cli import network_flags as flags
from envgen.cli import output
from envgen.net.settings import Network
from envgen.util import progress


def command(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that `make` wrote.")],
    index_url: flags.IndexUrl = None,
    conda_channel: flags.CondaChannel = None,
    mirrors: flags.Mirrors = None,
    proxy: flags.Proxy = None,
    ca_bundle: flags.CaBundle = None,
    as_json: output.JsonFlag = False,
) -> None:
    """Download every locked file into DIR/bundle, for a machine with no network."""
    network = Network(index_url=index_url, conda_channel=conda_channel, mirrors=tuple(mirrors or ()))
    network = replace(network, proxy=proxy, ca_bundle=ca_bundle)
    with progress.showing():
        made = bundle(folder, network)
    if as_json:
        output.print_json({"folder": str(made.folder), "files": made.files, "bytes": made.size})
    else:
        amount = f"{len(made.files)} files, {made.size / 1e6:,.0f} MB"
        print(f"{made.folder} holds {amount}, all with their locked hashes.")
        print(f"Copy {made.folder.parent} whole. Its install script and Dockerfile now need no network.")

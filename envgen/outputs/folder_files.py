"""Every file of a folder, as text."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from envgen.catalog import Catalog
from envgen.formats.lockfile import Lock
from envgen.formats.manifest import MANIFEST, Manifest, manifest_text, text_digest
from envgen.formats.shipped import DRIVER_STUB
from envgen.model import Product
from envgen.model.rows import Backend, Evidence
from envgen.net.addresses import default_channel_url
from envgen.outputs.conda_lock_file import conda_lock_text
from envgen.outputs.engine import render
from envgen.outputs.jobs import job_files
from envgen.util.paths import TEMPLATES

CONDA_LOCK = "conda-lock.yml"
EVIDENCE_MEANINGS: dict[Evidence, str] = {
    "declared": "from vendor documents and public reports; envgen has not read or run this build",
    "measured": "read from the build's own binaries; not run on a GPU",
    "installed": "this exact lock was installed and computed on the CPU; not run on this GPU",
    "gpu-tested": "this exact lock passed its check on a GPU of this compute capability",
}


class Addresses(NamedTuple):
    """Where the pip files lie, which only conda-lock.yml needs."""

    by_package: Mapping[str, str]
    mirror: str | None = None


def folder_files(manifest: Manifest, addresses: Addresses | None, catalog: Catalog) -> dict[str, str]:
    """Render the folder; without `addresses`, conda-lock.yml is left out."""
    choice, lock = manifest.choice, manifest.lock
    platform, framework = catalog.platform_of(lock.platform), catalog.product(choice.framework)
    installer_files = [
        platform.install_script,
        "conda-explicit.txt",
        "requirements.txt",
        "post_install.py",
        "check_gpu.py",
    ]
    hook = _hook_files(framework, manifest.request.framework)
    added = hook | _checkout_files(lock)
    values = {
        **dict(manifest),
        "base": manifest.request.base,
        "channel": default_channel_url().rstrip("/"),
        "compiles": any(file.compiles for file in lock.pip),
        "conda_lock": addresses is not None,
        "driver_stub": lock.has(DRIVER_STUB),
        "download": download_summary(lock),
        "evidence_meaning": EVIDENCE_MEANINGS[choice.evidence],
        "image": image_name(manifest),
        "install_script": platform.install_script,
        "platform": platform,
        "installer_files": [*installer_files, *added],
        "tf1_hook": bool(hook),
        "licenses": _licenses(lock),
        "mirror": addresses and addresses.mirror,
    }
    names = ["README.md", "environment.yml", *installer_files[:-1]]
    if platform.image_platform:
        names += ["Dockerfile", ".dockerignore"]
    files = {name: render(f"{name.lstrip('.')}.j2", **values) for name in names}
    files["check_gpu.py"] = check_script(framework, choice.backend, choice.build)
    files |= job_files(
        manifest.jobs, image_name(manifest), manifest.request.base, [*installer_files, *added], platform
    )
    files |= added
    if addresses:
        files[CONDA_LOCK] = conda_lock_text(lock, str(values["channel"]), addresses.by_package)
    return with_manifest(files, manifest)


def _hook_files(framework: Product, target: str) -> dict[str, str]:
    hooks = [
        TEMPLATES / one.hook
        for name, one in framework.presets.items()
        if one.hook and target.startswith(name)
    ]
    paths = sorted(path for hook in hooks for path in (*hook.glob("*.pth"), *hook.glob("*/*.*")))
    return {path.relative_to(TEMPLATES).as_posix(): path.read_text("utf-8") for path in paths}


def _checkout_files(lock: Lock) -> dict[str, str]:
    if not lock.checkouts:
        return {}
    listing = {"format": 1, "checkouts": [checkout.to_data() for checkout in lock.checkouts]}
    return {
        "checkouts.json": json.dumps(listing, indent=2) + "\n",
        "install_checkouts.py": render("install_checkouts.py.j2"),
    }


def with_manifest(files: Mapping[str, str], manifest: Manifest) -> dict[str, str]:
    """Add envgen.toml, which lists the digest of each other file."""
    others = {name: files[name] for name in sorted(files) if name != MANIFEST}
    listed = manifest.model_copy(update={"files": {name: text_digest(text) for name, text in others.items()}})
    return {**others, MANIFEST: manifest_text(listed)}


def check_script(framework: Product, backend: Backend, build: str | None) -> str:
    return render("check_gpu.py.j2", framework=framework, backend=backend, build=build)


def image_name(manifest: Manifest) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", manifest.choice.build.lower())


def download_summary(lock: Lock) -> str:
    size, unknown = lock.download_size, lock.files_of_unknown_size
    known = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
    summary = f"{known} in {len(lock.files) + 1 - len(unknown)} files"
    if len(unknown) == 1:
        return f"{summary}, plus 1 file of unknown size ({unknown[0]})"
    return f"{summary}, plus {len(unknown)} files of unknown size" if unknown else summary


def _licenses(lock: Lock) -> list[tuple[str, list[str]]]:
    groups: dict[str, list[str]] = {}
    for file in lock.files:
        groups.setdefault(file.license or "not stated in its metadata", []).append(file.name)
    return [(name, sorted(groups[name])) for name in sorted(groups, key=lambda name: (name.lower(), name))]

"""Look up the digest of a container image, through the OCI distribution API."""

import hashlib
import json
import re
from urllib.parse import urlencode

from envgen.errors import ExternalError, InputError
from envgen.net.http import Http, NotFound, Refused

_DOCKER_HUB = "registry-1.docker.io"
# Lists come first, so that the digest is the one that `docker pull` prints.
_ACCEPT = ", ".join(
    [
        "application/vnd.oci.image.index.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    ]
)


def pin_image(image: str, http: Http) -> str:
    """Give `image` with its digest, which is computed from the manifest that the registry serves."""
    if "@" in image:
        return image
    url, headers = manifest_url(image), {"Accept": _ACCEPT}
    try:
        try:
            manifest = http.get(url, headers)
        except Refused as refusal:
            if not refusal.challenge.lower().startswith("bearer"):
                raise
            manifest = http.get(
                url, {**headers, "Authorization": f"Bearer {_token(refusal.challenge, http)}"}
            )
    except NotFound:
        raise InputError(f"The registry has no image {image}.", "Check the name and the tag.") from None
    except Refused as refusal:
        raise ExternalError(
            refusal.message, "Check the name. For a private image, put the login in ~/.netrc."
        ) from None
    if "schemaVersion" not in _object(manifest):
        raise ExternalError(f"{url} is not an image manifest.", "Check the registry's name, and the proxy.")
    return f"{image}@sha256:{hashlib.sha256(manifest).hexdigest()}"


def manifest_url(image: str) -> str:
    host, slash, path = image.partition("/")
    if not (slash and re.search(r"[.:]|^localhost$", host)):
        host, path = "docker.io", image
    name, _, tag = path.partition(":")
    if host in ("docker.io", "index.docker.io"):
        host, name = _DOCKER_HUB, name if "/" in name else f"library/{name}"
    # Docker too speaks plain HTTP to a registry on loopback.
    scheme = "http" if re.fullmatch(r"(localhost|127(\.\d+){3})(:\d+)?", host) else "https"
    return f"{scheme}://{host}/v2/{name}/manifests/{tag or 'latest'}"


def _token(challenge: str, http: Http) -> str:
    fields = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    query = urlencode({key: fields[key] for key in ("service", "scope") if key in fields})
    answer = _object(http.get(f"{fields.get('realm')}?{query}"))
    return str(answer.get("token") or answer.get("access_token"))


def _object(body: bytes) -> dict[str, object]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}

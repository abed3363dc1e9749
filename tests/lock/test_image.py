import json
import socket
import subprocess
import time

import pytest
import requests
from standins import sha256, stock_tf1

from envgen.errors import InputError
from envgen.net.http import Http
from envgen.net.image import manifest_url, pin_image

OCI = "application/vnd.oci.image"


@pytest.fixture
def registry(tool, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": address}}
    (tmp_path / "registry.yml").write_text(json.dumps(settings))
    command = [tool("docker-registry"), "serve", tmp_path / "registry.yml"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", int(address.split(":")[1]))) == 0:
                    break
            time.sleep(0.1)
        yield address
        server.kill()


def push(address, name, tag):
    config = b"{}"
    upload = requests.post(f"http://{address}/v2/{name}/blobs/uploads/").headers["Location"]
    requests.put(upload, params={"digest": f"sha256:{sha256(config)}"}, data=config).raise_for_status()
    described = {"mediaType": f"{OCI}.config.v1+json", "digest": f"sha256:{sha256(config)}", "size": 2}
    manifest = {"schemaVersion": 2, "mediaType": f"{OCI}.manifest.v1+json", "config": described, "layers": []}
    headers = {"Content-Type": manifest["mediaType"]}
    answer = requests.put(f"http://{address}/v2/{name}/manifests/{tag}", json=manifest, headers=headers)
    return answer.headers["Docker-Content-Digest"]


def test_the_digest_comes_from_a_real_registry(registry, envgen, host, tmp_path):
    stock_tf1(host)
    digest, image = push(registry, "team/base", "12"), f"{registry}/team/base:12"
    asked = ["--gpu", "T4", "--framework", "tf1", "--with", "numpy", "-o", tmp_path / "out"]
    assert envgen("make", *asked, *host.flags, "--base", image, "--pin-base").status == 0
    assert f"ARG BASE={image}@{digest}\n" in (tmp_path / "out/Dockerfile").read_text()
    with pytest.raises(InputError, match="no image"):
        pin_image(f"{registry}/team/base:13", Http())


def test_a_registry_that_wants_a_token(host):
    manifest = b'{"schemaVersion": 2}'
    host.files |= {"/token": b'{"token": "granted"}', "/v2/base/manifests/latest": manifest}
    host.bearer = "granted"
    image = host.url.removeprefix("http://") + "/base"
    assert pin_image(image, Http()) == f"{image}@sha256:{sha256(manifest)}"


def test_a_given_digest_needs_no_look_up():
    image = f"debian@sha256:{'0' * 64}"
    assert pin_image(image, Http(offline=True)) == image


@pytest.mark.parametrize(
    ("image", "url"),
    [
        ("debian:12", "https://registry-1.docker.io/v2/library/debian/manifests/12"),
        ("docker.io/team/base", "https://registry-1.docker.io/v2/team/base/manifests/latest"),
        ("hub.test:5000/a/b:1", "https://hub.test:5000/v2/a/b/manifests/1"),
    ],
)
def test_image_names(image, url):
    assert manifest_url(image) == url

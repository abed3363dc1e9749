"""Login pages, slow and busy servers, mirrors' links, and a cache that is damaged or cannot be written."""

import json
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from standins import sha256, wheel

from envgen.net import transport
from envgen.net.http import Http, Unreachable
from envgen.net.index import Index, IndexFile
from envgen.net.metadata import MetadataStore
from envgen.util.parallel import Prefetcher

LINK = b'<a href="/files/six-1.0.tar.gz">six</a>'


def cached(folder):
    return list(filter(Path.is_file, folder.rglob("*")))


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(
    "page",
    [
        b'<form action="/login"><input value="/simple/six/"></form><a href="/forgot">Help</a>',
        b"<html><body>Please sign in to use this network.</body></html>",
        b'<script>location = "/portal"</script>',
        b'<meta http-equiv="Refresh" content="0; url=/portal">',
        '<h1>校园网 登录</h1><a href="/client.zip">客户端</a>'.encode("gbk"),
        b'{"error": "log in"}',
    ],
)
def test_a_login_page_is_not_an_index_and_is_not_cached(serve, private_cache, page, flat):
    pages = [page, LINK]
    url = serve(lambda request: request.reply(pages.pop(0) if pages else b"", Content_Type="text/html"))
    with pytest.raises(Unreachable, match="not an index"):
        Index(Http(), url, flat).files("six")
    assert cached(private_cache) == []
    assert [file.filename for file in Index(Http(), url, flat).files("six")] == ["six-1.0.tar.gz"]


@pytest.mark.parametrize(
    "page",
    [b"", b"<h1>Links for six</h1>", b'<h1>Index of /six</h1><a href="../">Parent</a>', b'{"files": []}'],
)
def test_an_empty_listing_is_an_index(serve, page):
    assert Index(Http(), serve(lambda request: request.reply(page))).files("six") == []


def test_a_login_page_is_not_a_wheel(serve, private_cache):
    url = serve(lambda request: request.reply(b"\n<!DOCTYPE html><form></form>"))
    with pytest.raises(Unreachable, match="login page"):
        MetadataStore(Http()).metadata(IndexFile("six-1.0-py3-none-any.whl", f"{url}/six.whl"))
    assert cached(private_cache) == []


@pytest.mark.parametrize(
    "start",
    [
        b"HTTP/1.1 200 OK\r\nX-Padding: ",
        b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;",
        b"HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n",
    ],
    ids=["headers", "body", "chunk", "redirect"],
)
def test_a_server_that_drips_is_given_up_on(serve, monkeypatch, start):
    monkeypatch.setattr(transport, "DRIP_SECONDS", 0.1)

    def drip(request):
        request.wfile.write(start)
        for _ in range(1000):
            request.wfile.write(b"x")
            time.sleep(0.02)

    with pytest.raises(Unreachable, match="too slow"):
        Http().get(serve(drip))


def test_a_pause_is_no_drip(serve, monkeypatch):
    monkeypatch.setattr(transport, "DRIP_SECONDS", 0.05)

    def pause(request):
        request.reply(Content_Length=2)
        time.sleep(0.2)
        request.wfile.write(b"ok")

    assert Http().get(serve(pause)) == b"ok"


@pytest.mark.parametrize("spell", [lambda: 1, lambda: formatdate(time.time() + 2, usegmt=True)])
def test_retry_after_is_heeded(serve, spell):
    asked = []

    def limit(request):
        asked.append(time.monotonic())
        request.reply(b"ok") if asked[-1] - asked[0] > 0.95 else request.reply(
            status=429, Retry_After=spell()
        )

    assert Http().get(serve(limit)) == b"ok"
    assert len(asked) == 2


def test_a_long_retry_after_is_reported_at_once(serve):
    with pytest.raises(Unreachable, match="3600 seconds"):
        Http().get(serve(lambda request: request.reply(status=503, Retry_After=3600)))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data.replace(b"1.18.5", b"1.18.9"),
        lambda _: b"[1]",
    ],
    ids=["empty", "cut", "changed", "other"],
)
def test_a_damaged_cache_heals(locked, private_cache, damage):
    before = locked("numpy")
    for path in cached(private_cache):
        if "repodata" not in path.parent.name:
            path.write_bytes(damage(path.read_bytes()))
    assert locked("numpy") == locked("numpy", "--offline") == before


def test_a_cache_that_cannot_be_written_is_named(lock_with, host, tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ENVGEN_CACHE_DIR", str(tmp_path / "file" / "cache"))
    outcome = lock_with("numpy")
    assert outcome.status == 3 and "ENVGEN_CACHE_DIR" in outcome.json["hint"]
    assert Index(Http(), f"{host.url}/simple").files("numpy") and "ENVGEN_CACHE_DIR" in caplog.text


def test_an_index_that_lacked_a_project_answers_offline_and_is_asked_again_online(host):
    url = f"{host.url}/simple"
    assert Index(Http(), url).files("six") == Index(Http(offline=True), url).files("six") == []
    host.publish("six", "1.0")
    assert list(Index(Http(), url).versions("six")) == ["1.0"]


def test_a_stale_page_is_not_sent_again_if_unchanged(serve, monkeypatch):
    monkeypatch.setattr("envgen.net.index.PAGE_LIFETIME", 0)
    tags = []

    def answer(request):
        tags.append(request.headers["If-None-Match"])
        request.reply(status=304) if tags[-1] else request.reply(LINK, ETag='"1"')

    url = serve(answer)
    assert Index(Http(), url).files("six") == Index(Http(), url).files("six") != []
    assert tags == [None, '"1"']


def test_a_page_of_links_is_fetched_once_for_all_projects(host):
    names = [f"part{number}" for number in range(20)]
    for name in names:
        host.publish(name, "1.0")
    listings = Prefetcher(Index(Http(), f"{host.url}/links.html", flat=True).files)
    assert all(future.result() for future in list(map(listings.start, names)))
    assert len(host.requests) == 1


def test_upload_times_come_from_the_json_interface_where_pages_have_none(host):
    host.html = True
    for name in ("six", "own"):
        host.publish(name, "1.0")
    upload = {"filename": wheel("six", "1.0")[0], "upload_time": "2019-03-04T05:06:07"}
    host.files["/pypi/six/json"] = json.dumps({"releases": {"1.0": [upload]}}).encode()
    for http in (Http(), Http(offline=True)):
        index = Index(http, f"{host.url}/simple")
        assert [index.files(name)[0].uploaded for name in ("six", "own")] == ["2019-03-04T05:06:07", None]
        assert index.undated == {"own"}


@pytest.mark.parametrize(
    "link",
    ["/whl/{}", "../{}", "/repository/pytorch/whl/{}", "https://download-r2.pytorch.org/whl/{}"],
)
def test_each_kind_of_link_on_a_mirrored_page_leads_to_the_mirror(serve, tmp_path, link):
    name, data = wheel("torch", "2.0")
    files = {
        "/repository/pytorch/whl/torch/": f'<a href="{link.format(name)}">x</a>'.encode(),
        f"/repository/pytorch/whl/{name}": data,
    }
    mirror = serve(lambda request: request.reply(files[request.path]))
    http = Http(mirrors={"https://download.pytorch.org/": f"{mirror}/repository/pytorch/"})
    (file,) = Index(http, "https://download.pytorch.org/whl").files("torch")
    assert file.url == f"https://download.pytorch.org/whl/{name}"
    assert http.download(file.url, tmp_path / name) == sha256(data)

"""Every address here is either a string that is never dialled, or a server that the test starts."""

import gzip
import json
import logging
import ssl
import subprocess
import sys
import time
from urllib.parse import parse_qs, urlsplit

import pytest

from reasonix_nb.tools.capabilities.web import fetch
from reasonix_nb.tools.capabilities.web.addresses import is_allowed
from tests.support import last_said

HTML = {"Content-Type": "text/html"}
PLAIN = {"Content-Type": "text/plain"}
ARTICLE = (
    "<html><head><meta charset='iso-8859-1'><script>track()</script></head><body><article>"
    f"<h1>Joins</h1><p>{'A café merges two tables on a key. ' * 20}</p></article></body></html>"
).encode("latin-1")


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1%eth0", "fd00::1"),
        *("fec0::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_the_guard_refuses_what_is_not_public(address):
    assert not is_allowed("name.test", 80, address)


@pytest.mark.parametrize("address", ["1.2.3.4", "2600::1", "::ffff:1.2.3.4", "64:ff9b::102:304"])
def test_the_guard_passes_what_is_public(address):
    assert is_allowed("name.test", 80, address)


@pytest.mark.parametrize(
    ("entry", "allowed"),
    [
        *((entry, True) for entry in ("Wiki.test", "wiki.test:8080", "10.0.0.5", "10.0.0.0/8")),
        *((entry, False) for entry in ("wiki.test:80", "test", "10.1.0.0/16", "::/0", "")),
    ],
)
def test_the_guard_passes_only_what_the_user_listed(entry, allowed):
    assert is_allowed("wiki.test", 8080, "10.0.0.5", [entry]) == allowed


def test_a_fetch_shows_its_url_first_and_returns_the_main_text(agent_in, site):
    site.pages["/joins"] = 200, HTML, ARTICLE
    agent = agent_in(mode="plan", answers=["no", "yes"], fetch_allow=site.host)
    agent.use("fetch", url=f"{site.url}/joins")
    assert agent.person.asked[0].details == (f"{site.url}/joins",) and not site.visits
    text = agent.use("fetch", url=f"{site.url}/joins")
    assert "A café merges" in text and "track" not in text and "<p>" not in text


def test_a_private_address_is_refused_directly_and_after_a_redirect(agent_in, site, new_site):
    unlisted = new_site()
    site.pages["/away"] = 302, {"Location": unlisted.url}, b""
    site.pages["/here"] = 301, {"Location": "/text"}, b""
    site.pages["/text"] = 200, PLAIN, b"arrived"
    agent = agent_in(fetch_allow=[site.host])
    assert "private address" in agent.use("fetch", url=unlisted.url)
    assert "private address" in agent.use("fetch", url=f"{site.url}/away")
    assert agent.use("fetch", url=f"{site.url}/here") == f"[From {site.url}/text]\narrived"
    assert not unlisted.visits and site.visits[-1].headers["Host"] == site.host


def test_https_dials_the_checked_address_and_verifies_the_name(
    agent_in, new_site, tmp_path, monkeypatch
):
    async def our_own_server(url, listed):
        return ["127.0.0.1"]

    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=site.test"
    names = "-addext subjectAltName=DNS:site.test"
    subprocess.run(f"{make} {names}".split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    site = new_site(tls)
    site.pages["/"] = 200, PLAIN, b"secure"
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    monkeypatch.setattr(fetch, "_checked_addresses", our_own_server)
    agent = agent_in()
    assert agent.use("fetch", url=f"https://site.test:{site.server_port}/") == "secure"
    assert "mismatch" in agent.use("fetch", url=f"https://other.test:{site.server_port}/")


def test_what_is_not_a_readable_page_is_named(agent_in, site, project):
    site.pages["/loop"] = 302, {"Location": "/loop"}, b""
    site.pages["/file"] = 302, {"Location": project.as_uri()}, b""
    site.pages["/image"] = 200, {"Content-Type": "image/png"}, b"\x89PNG"
    site.pages["/packed"] = 200, PLAIN | {"Content-Encoding": "gzip"}, b"not gzip"
    agent = agent_in(fetch_allow=[site.host])
    expected = {"loop": "redirects", "file": "not an http", "image": "not text", "gone": "404"}
    for path, words in (expected | {"packed": "Cannot read"}).items():
        assert words in agent.use("fetch", url=f"{site.url}/{path}")
    for url in (project.as_uri(), "", "http://", f"http://me:word@{site.host}/"):
        assert agent.use("fetch", url=url).startswith("Refused")


def test_size_and_time_are_limited(agent_in, site):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
        for _ in range(600):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    packed = gzip.compress(b"word " * 10_000_000, 1)
    site.pages = {"/drip": drip, "/huge": (200, PLAIN | {"Content-Encoding": "gzip"}, packed)}
    agent = agent_in(fetch_allow=[site.host])
    assert "first 2 MB" in agent.use("fetch", url=f"{site.url}/huge")
    assert agent.use("fetch", url=f"{site.url}/huge", page=2).startswith("[page 2 of ")
    assert len(site.visits) == 1
    agent.set(web_timeout=0.5)
    assert "did not finish in 0.5 s" in agent.use("fetch", url=f"{site.url}/drip")


def test_html_without_the_extra_gets_the_install_command(agent_in, site, monkeypatch):
    site.pages["/"] = 200, HTML, ARTICLE
    monkeypatch.setitem(sys.modules, "trafilatura", None)
    assert "reasonix-nb[web]" in agent_in(fetch_allow=site.host).use("fetch", url=site.url)


def test_searxng_results_are_cut_to_the_limit(agent_in, site, server):
    hits = [{"title": f"T{n}", "url": f"{site.url}/{n}", "content": "a &amp; b"} for n in range(9)]
    site.pages["/search"] = 200, {}, json.dumps({"results": hits}).encode()
    agent = agent_in(searxng_url=site.url)
    text = agent.use("web_search", query="a&b=c 中文", limit=2)
    assert text == f"T0\n{site.url}/0\na & b\n\nT1\n{site.url}/1\na & b"
    assert parse_qs(urlsplit(site.visits[0].path).query) == {
        "q": ["a&b=c 中文"],
        "format": ["json"],
    }
    assert "web_search" in last_said(server)
    site.pages["/search"] = 403, {}, b""
    assert "JSON format enabled" in agent.use("web_search", query="a")


def test_mojeeks_key_goes_to_mojeek_and_nowhere_else(agent_in, site, server, caplog):
    caplog.set_level(logging.DEBUG)
    key, hit = "mojeek-key-1234", {"title": "T", "url": site.url, "desc": "<b>Found</b>"}
    site.pages["/"] = 200, {}, json.dumps({"response": {"results": [hit]}}).encode()
    agent = agent_in(mojeek_url=site.url, mojeek_key=key)
    assert agent.use("web_search", query="a") == f"T\n{site.url}\nFound"
    assert parse_qs(urlsplit(site.visits[0].path).query)["api_key"] == [key]
    site.pages["/"] = 200, {}, json.dumps({"response": {"status": f"Bad key {key}"}}).encode()
    assert "Bad key" in agent.use("web_search", query="a")
    site.pages["/"] = 200, {}, b"<xml/>"
    assert "did not answer with search results" in agent.use("web_search", query="a")
    assert key not in json.dumps(server.requests) + caplog.text + repr(agent.settings)


def test_web_search_is_not_offered_until_it_is_set_up(agent_in, server):
    assert "`searxng_url` or `mojeek_key`" in agent_in().use("web_search", query="a")
    assert "web_search" not in last_said(server)

"""web_fetch, against a loopback mock."""

import gzip
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from harness_bridge import Answer
from harness_tools.network import addresses

PAGE = b"""<html><head><title>Guide</title><style>p { color: red }</style></head><body>
<script>track()</script><h1>Caf\xe9</h1><p>See <a href="/more">more</a>.</p>
<pre>def f():\n    return a_b</pre></body></html>"""
DOCUMENTS = {
    "/page": ({"Content-Type": "text/html; charset=latin-1"}, PAGE),
    "/nested": ({"Content-Type": "text/html"}, b"<div>" * 3000 + b"deep"),
    "/minified": ({"Content-Type": "text/html"}, b"<html><head><title>T</title><body><p>Kept."),
    "/odd": ({"Content-Type": "text/plain; charset=idna"}, b"plain"),
    "/long": ({"Content-Type": "text/plain"}, "".join(f"line {n}\n" for n in range(3000)).encode()),
    "/image": ({"Content-Type": "image/png"}, b"\x89PNG"),
    "/huge": ({"Content-Encoding": "gzip"}, gzip.compress(b"1234567\n" * 3_000_000, 1)),
}
ONE_HOST = '[[allow]]\nhosts = ["127.0.0.1"]'
ANY_HOST = '[[allow]]\nhosts = ["*"]'


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append(self.path)
        if self.path == "/slow":
            self.server.closing.wait()
            return
        path, _, target = self.path.partition("?to=")
        headers, body = DOCUMENTS.get(path, ({}, b"nothing here"))
        if target or path == "/loop":
            headers = {"Location": unquote(target) or "/loop"}
        self.send_response(302 if "Location" in headers else 200 if path in DOCUMENTS else 404)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def serve(host):
    with ThreadingHTTPServer((host, 0), Site) as server:
        server.url, server.visits = f"http://{host}:{server.server_port}", []
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def private():
    yield from serve("127.0.0.2")


@pytest.fixture
def site(monkeypatch):
    """A mock whose address, alone, counts as public."""
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")
    yield from serve("127.0.0.1")


async def test_no_policy_opens_a_private_address(project, private):
    async with project.agent(project.policy(ANY_HOST)) as agent:
        for host in ("127.0.0.2", "2130706434", "[::ffff:127.0.0.2]"):
            url = f"http://{host}:{private.server_port}/page"
            assert "not on the public internet" in await agent.fails("denied", "web_fetch", url=url)
    assert private.visits == []


async def test_html_is_readable(project, site):
    async with project.agent(project.policy(ONE_HOST)) as agent:
        assert await agent.ok("web_fetch", url=f"{site.url}/page") == (
            f"Title: Guide\n\n# Café\n\nSee [more]({site.url}/more).\n\n"
            "```\ndef f():\n    return a_b\n```"
        )
        assert "deep" in await agent.ok("web_fetch", url=f"{site.url}/nested")
        assert await agent.ok("web_fetch", url=f"{site.url}/minified") == "Title: T\n\nKept."
        assert await agent.ok("web_fetch", url=f"{site.url}/odd") == "plain"


async def test_pages_come_from_one_download(project, site):
    async with project.agent(project.policy(ONE_HOST)) as agent:
        *first, note = (await agent.ok("web_fetch", url=f"{site.url}/long")).split("\n")
        assert f"offset={len(first)}" in note
        rest = await agent.ok("web_fetch", url=f"{site.url}/long", offset=len(first))
    assert first + rest.split("\n") == [f"line {n}" for n in range(3000)]
    assert site.visits == ["/long"]


async def test_each_redirect_meets_the_policy_and_the_address_rule(project, site, private):
    away = f"{site.url}/r?to={private.url}/page"
    async with project.agent(project.policy(ONE_HOST)) as agent:
        assert "# Café" in await agent.ok("web_fetch", url=f"{site.url}/r?to=/page")
        assert "does not allow" in await agent.fails("denied", "web_fetch", url=away)
        await agent.fails("denied", "web_fetch", url=f"{private.url}/page")
        await agent.fails("invalid", "web_fetch", url=f"{site.url}/r?to=file:///nothing")
        assert "without end" in await agent.fails("failed", "web_fetch", url=f"{site.url}/loop")
    async with project.agent(project.policy(ANY_HOST)) as agent:
        assert "not on the public" in await agent.fails("denied", "web_fetch", url=away)
    assert private.visits == []


async def test_size_and_time_are_capped(project, site):
    async with project.agent(project.policy(ONE_HOST)) as agent:
        end = await agent.ok("web_fetch", url=f"{site.url}/huge", offset=5 * 1024 * 128 - 1)
        assert end == "1234567\n[The document goes on, but only 5 MB are fetched.]"
    async with project.agent(project.policy(ONE_HOST), call_budget=0.2) as agent:
        assert "too slow" in await agent.fails("timeout", "web_fetch", url=f"{site.url}/slow")


async def test_what_cannot_be_fetched_says_why(project, site):
    async with project.agent(project.policy(ONE_HOST)) as agent:
        assert "image/png" in await agent.fails("invalid", "web_fetch", url=f"{site.url}/image")
        assert "404" in await agent.fails("not_found", "web_fetch", url=f"{site.url}/gone")
        for url in ("127.0.0.1/page", "ftp://127.0.0.1/", "http://me:pw@127.0.0.1/", "http://a:b/"):
            await agent.fails("invalid", "web_fetch", url=url)


async def test_an_approval_shows_the_whole_url(project, site):
    previews = []

    async def refuse(request):
        previews.append(request.preview)
        return Answer.deny()

    async with project.agent(approver=refuse) as agent:
        await agent.fails("denied", "web_fetch", url=f"{site.url}/page?leak=1")
    assert previews == [f"GET {site.url}/page?leak=1"]
    assert site.visits == []

"""git_fetch, against repositories on disk and a server on loopback."""

import base64
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness_bridge import Answer
from tests.support.repositories import Tripwire, clone, sibling

ALLOWING = 'extends = "read-only"\n[[allow]]\nhosts = ["localhost", "127.0.0.1"]'


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        if self.path.startswith("/moved"):
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/moved"))
        elif self.headers["Authorization"] != f"Basic {base64.b64encode(b'me:marlin').decode()}":
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
        else:
            return super().do_GET()
        return self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def origin(project):
    origin = sibling(project, "origin")
    origin.commit({"a": "1\n"})
    clone(origin, project)
    origin.commit({"a": "2\n"})
    return origin


@pytest.fixture
def server(origin):
    origin.git("update-server-info")
    handler = partial(Handler, directory=origin.root / ".git")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.paths, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


async def test_the_distance_is_cached_until_a_fetch(project, origin):
    project.commit({"b": ""})
    before = project.tree()
    async with project.agent(project.policy(ALLOWING)) as agent:
        assert "origin/main: 1 ahead, 0 behind (cached" in await agent.ok("git_status")
        assert "1 ahead, 1 behind (fetched at" in await agent.ok("git_fetch")
        assert "1 ahead, 1 behind (fetched at" in await agent.ok("git_status")
    assert project.tree() == before


async def test_only_a_configured_remote_is_taken(project, origin):
    async with project.agent(project.policy(ALLOWING)) as agent:
        for remote in (str(origin.root), "--all", "http://me:marlin@127.0.0.1/"):
            text = await agent.fails("not_found", "git_fetch", remote=remote)
            assert text.endswith("No such remote is configured. Choose from: origin.")


async def test_the_policy_decides_on_the_host_that_git_would_use(project, origin):
    """Nothing is allowed here, so nothing is contacted."""
    project.git("config", "url.https://rewritten.invalid/.insteadOf", "short:")
    async with project.agent("read-only") as agent:
        for url, expected in {
            "https://me:marlin@Host.invalid:8443/r": "network host.invalid,",
            "git@host.invalid:team/r.git": "network host.invalid,",
            "ssh://git@[::1]:22/r": "network ::1,",
            "short:r": "network rewritten.invalid,",
            "../origin": "network localhost,",
            "https://me:marlin/fish@host.invalid/r": "not a plain",
            "https://marlin:123/fish@host.invalid/r": "not a plain",
            "https://localhost#@host.invalid/r": "not a plain",
            "ssh://localhost%2e.invalid/r": "not a plain",
            "ext::sh -c marlin": "not a plain",
        }.items():
            project.git("remote", "set-url", "origin", url)
            text = await agent.fails("denied", "git_fetch")
            assert expected in text, url
            assert "marlin" not in text


@pytest.mark.parametrize(
    "setting", [("remote.origin.fetch", "+refs/*:refs/*"), ("remotes.origin", "one two")]
)
async def test_a_fetch_that_would_do_more_is_refused(project, origin, setting):
    project.git("config", *setting)
    async with project.agent(project.policy(ALLOWING)) as agent:
        assert "Ask the user to fetch" in await agent.fails("denied", "git_fetch")


async def test_credentials_in_the_url_are_used_and_never_shown(project, server):
    requests = []

    async def approve(request):
        requests.append(request)
        return Answer.allow()

    async with project.agent(approver=approve) as agent:
        texts = []
        for userinfo, works in [("marlin", False), ("me:marlinfish", False), ("me:marlin", True)]:
            project.git("remote", "set-url", "origin", f"http://{userinfo}@{server.address}/")
            texts += [await agent.call("git_fetch")]
            assert agent.failed != works, texts
        texts += [await agent.ok("git_status")]
    assert requests[0].summary == "fetch origin from 127.0.0.1"
    assert "marlin" not in f"{texts} {requests}"


async def test_the_users_helper_is_used_and_nothing_of_the_repository(
    project, server, home, monkeypatch
):
    tripwire = Tripwire(home)
    helper = '!f() { echo username=me; echo "password=$MADE_UP_PASSWORD"; }; f'
    project.git("config", "--global", "credential.helper", helper)
    monkeypatch.setenv("MADE_UP_PASSWORD", "marlin")
    project.git("remote", "add", "web", f"http://{server.address}/")
    project.git("remote", "add", "shell", "ssh://127.0.0.1:1/r")
    project.git("config", "--global", "core.sshCommand", "false")
    for key in ("credential.helper", "core.askPass", "core.sshCommand", "remote.origin.uploadpack"):
        project.git("config", key, str(tripwire))
    (project.root / ".git/hooks/reference-transaction").symlink_to(tripwire.program)
    async with project.agent(project.policy(ALLOWING)) as agent:
        assert "main       -> web/main" in await agent.ok("git_fetch", remote="web")
        await agent.ok("git_fetch")
        await agent.fails("failed", "git_fetch", remote="shell")
    assert tripwire.runs == ""
    assert tripwire.is_run_by(project, "fetch", "web")


async def test_a_redirect_is_not_followed(project, server):
    project.git("remote", "set-url", "origin", f"http://me:marlin@{server.address}/moved")
    async with project.agent(project.policy(ALLOWING)) as agent:
        assert "302" in await agent.fails("failed", "git_fetch")
    assert [path.split("/")[1] for path in server.paths] == ["moved"]


async def test_an_approval_does_not_cover_a_new_host(project, server):
    async def approve_too_late(request):
        project.git("remote", "set-url", "origin", f"http://{server.address}/")
        return Answer.allow()

    async with project.agent(approver=approve_too_late) as agent:
        await agent.fails("stale", "git_fetch")
    assert server.paths == []

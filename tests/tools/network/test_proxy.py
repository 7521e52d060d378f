"""A command's connections to other hosts, each decided by the gate. All hosts are mocks."""

import base64
import re
from ipaddress import ip_address

import pytest

from harness_bridge import Answer
from tests.support.approvals import Approver, Person
from tests.support.commands import any_command, needs_sandbox, python, sh
from tests.support.hosts import (
    CompanyProxy,
    agent_with_names,
    allowing,
    fetching,
    to_proxy,
    tunnelling,
    web_server,
)
from tests.support.isolation import PRIVATE, PUBLIC

pytestmark = needs_sandbox


async def test_many_connections_make_one_question_and_each_is_logged(project, site):
    at_once = python(
        "import urllib.request as r, concurrent.futures as c\n"
        f"get = lambda n: r.urlopen('{site.url}').read()\n"
        "print(set(c.ThreadPoolExecutor(10).map(get, range(30))))"
    )
    person = Person(Answer.allow(), Answer.allow("run"))
    async with project.agent(any_command(project), approver=person) as agent:
        assert await agent.ok("cmd_run", argv=at_once) == "Exit code 0.\n{b'hello'}"
        assert len(person.requests) == 1
        await agent.ok("cmd_run", argv=sh(f'python -c "{fetching()[2]}" {site.url}'))
        assert "hello" in await agent.ok("cmd_run", argv=tunnelling(PUBLIC, site.port))
        run = agent.endpoint.run
    first, _ = person.requests
    assert re.fullmatch(f"`python -c .*` wants to reach {PUBLIC}", first.summary)
    assert "anything that it can read" in first.preview
    assert first.remembers == (f"connect {PUBLIC}",)
    logged = [call for call in project.json("log", run) if call["tool"] == "connect"]
    assert [(c["decision"], c["outcome"]) for c in logged] == [("ask", "ok")] * 31 + [
        ("allow", "ok")
    ]
    assert f"connect {PUBLIC}, port {site.port} (30 times)" in project.harness("log", run).stdout
    assert logged[0]["arguments"] == {"host": PUBLIC, "port": site.port, "command": 1}


async def test_a_refusal_is_immediate_and_names_a_rule_that_works(project, site):
    person = Person(Answer.deny("Not that one."))
    twice = sh(f'for n in 1 2; do python -c "{fetching()[2]}" {site.url}; done')
    async with project.agent(any_command(project), approver=person) as agent:
        text = await agent.fails("failed", "cmd_run", argv=twice)
    assert len(person.requests) == 1
    assert site.visits == []
    assert "403" in text
    (note,) = re.findall(
        rf"\[No connection to {PUBLIC}\. The user said no\. Not that one\..*", text
    )
    rule = "[[allow]]\n" + note.partition("[[allow]] ")[2][:-1].replace(", hosts", "\nhosts")
    async with project.agent(any_command(project, rule)) as agent:
        assert await agent.ok("cmd_run", argv=fetching(site.url)) == "Exit code 0.\nhello"


async def test_a_rule_opens_its_host_and_nothing_else(project, site, private):
    direct = python(f"import socket; socket.create_connection(('{PUBLIC}', {site.port}))")
    async with project.agent(any_command(project, allowing(PUBLIC))) as agent:
        assert "hello" in await agent.ok("cmd_run", argv=tunnelling(PUBLIC, site.port))
        text = await agent.ok("cmd_run", argv=tunnelling(PRIVATE, private.port))
        assert "403 Forbidden" in text
        assert f"[No connection to {PRIVATE}." in text
        assert "no direct connections" in await agent.fails("failed", "cmd_run", argv=direct)
    assert (len(site.visits), private.visits) == (1, [])


@pytest.mark.parametrize(
    "released",
    [
        {"more": f'[[allow]]\nhosts = ["{PUBLIC}", "*"]'},
        {"more": '[[allow]]\ntools = ["*"]'},
        {"defaults": 'network = "allow"'},
        {"defaults": 'network = "allow"', "extends": "ask"},
    ],
)
async def test_a_released_policy_gives_commands_nothing_new(project, site, released):
    async with project.agent(any_command(project, **released)) as agent:
        assert "403" in await agent.fails("failed", "cmd_run", argv=fetching(site.url))
    assert site.visits == []


async def test_the_machines_loopback_is_neither_reached_nor_asked_about(project):
    approver = Approver()
    policy, spellings = any_command(project, allowing("*")), ["0x7f.1", "[::ffff:127.0.0.1]"]
    with web_server("127.0.0.1") as service:
        async with project.agent(policy, approver=approver) as agent:
            await agent.fails("failed", "cmd_run", argv=fetching(service.url))
            for host in (
                "127.0.0.1",
                "localhost",
                "LOCALHOST.",
                "a.localhost",
                "[::1]",
                *spellings,
            ):
                text = await agent.ok("cmd_run", argv=tunnelling(host, service.port))
                assert f"add {service.port} to sandbox.forward" in text
            for host in ("0.0.0.0", "[::]"):
                assert "403" in await agent.ok("cmd_run", argv=tunnelling(host, service.port))
    assert (service.visits, approver.requests) == ([], [])


async def test_a_denied_address_is_denied_however_it_is_spelled(project, site):
    policy = any_command(project, f'{allowing("*")}[[deny]]\nhosts = ["{PUBLIC}"]')
    async with project.agent(policy) as agent:
        for host in (int(ip_address(PUBLIC)), f"[::ffff:{PUBLIC}]"):
            text = await agent.ok("cmd_run", argv=tunnelling(host, site.port))
            assert f"Denied: connect {PUBLIC}" in text
    assert site.visits == []


async def test_a_private_address_takes_an_exact_rule_or_a_warned_approval(project, private):
    person = Person(Answer.allow("run"))
    async with project.agent(any_command(project, allowing("*")), approver=person) as agent:
        await agent.ok("cmd_run", argv=fetching(private.url))
        await agent.ok("cmd_run", argv=fetching(private.url))
        with web_server(PRIVATE) as neighbour:
            await agent.fails("failed", "cmd_run", argv=fetching(neighbour.url))
    assert len(person.requests) == 2
    assert person.requests[0].summary.endswith(f"on port {private.port}, a private address")
    async with project.agent(any_command(project, allowing(PRIVATE))) as agent:
        await agent.ok("cmd_run", argv=fetching(private.url))


async def test_a_name_is_looked_up_only_once_allowed_and_its_address_counts(project, site, private):
    dns = {"www.mock.test": PUBLIC, "inner.mock.test": PRIVATE, "named.test": PRIVATE}
    dns |= {"zero.test": "0.0.0.0", "secret.other.test": PUBLIC}
    policy = any_command(project, allowing("*.mock.test", "named.test", "zero.test"))
    flags = ["--policy", policy, "--approvals", "deny"]
    async with agent_with_names(project, *flags, dns=dns) as (agent, asked):
        for host, port, said in [
            ("www.mock.test", site.port, "hello"),
            ("named.test", private.port, "hello"),
            ("inner.mock.test", private.port, "nobody can be asked"),
            ("zero.test", private.port, "which no command ever reaches"),
            ("secret.other.test", site.port, "nobody can be asked"),
            ("gone.mock.test", 80, "gone.mock.test cannot be found"),
            ("www.mock.test", 9, "cannot be reached on port 9: Connection refused"),
        ]:
            assert said in await agent.ok("cmd_run", argv=tunnelling(host, port))
    assert (len(site.visits), len(private.visits)) == (1, 1)
    assert "www.mock.test" in asked
    assert "secret.other.test" not in asked


async def test_a_plain_request_reaches_only_the_host_that_was_decided(project, site):
    body = "x" * 100_000
    request = (
        f"POST {site.url}/a?b=1 HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: made-up\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
        "GET http://other.test/second HTTP/1.1\r\nHost: other.test\r\n\r\n"
    )
    async with project.agent(any_command(project, allowing(PUBLIC))) as agent:
        text = await agent.ok("cmd_run", argv=to_proxy(request), grep="^(Con|x{9}y)")
        assert "Content-Length: 100000\nConnection: close" in text
        for faulty in ["GET /a", "GET https://a.test/", "CONNECT a.test", "CONNECT a\x1b.test:1"]:
            request = f"{faulty} HTTP/1.1\r\nHost: a.test\r\n\r\n"
            assert "400 Bad Request" in await agent.ok("cmd_run", argv=to_proxy(request))
    headers = {"Host": f"{PUBLIC}:{site.port}", "Content-Length": "100000", "Connection": "close"}
    assert site.visits == [("/a?b=1", headers)]


async def test_large_bodies_arrive_whole_both_ways(project, site):
    echoing = python(
        "import http.client, os, random, time\n"
        "body = random.Random(1).randbytes(30_000_000)\n"
        "for tunnel in (False, True):\n"
        "    link = http.client.HTTPConnection(os.environ['http_proxy'].removeprefix('http://'))\n"
        f"    tunnel and link.set_tunnel('{PUBLIC}', {site.port})\n"
        f"    link.request('POST', '/' if tunnel else '{site.url}', body)\n"
        "    response = link.getresponse()\n"
        "    first = response.read(10_000_000)\n"
        "    time.sleep(0.2)\n"
        "    print(first + response.read() == body)"
    )
    async with project.agent(any_command(project, allowing(PUBLIC))) as agent:
        assert await agent.ok("cmd_run", argv=echoing) == "Exit code 0.\nTrue\nTrue"


async def test_connections_go_on_through_the_users_own_proxy(project, site, monkeypatch):
    with web_server("127.0.0.1", CompanyProxy) as company:
        company.target = (PUBLIC, site.port)
        for name in ("HTTP_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://user:made%40up@127.0.0.1:{company.port}")
        monkeypatch.setenv("NO_PROXY", PUBLIC)
        flags = ["--policy", any_command(project, allowing("*.mock.test", PUBLIC))]
        async with agent_with_names(project, *flags, "--approvals", "deny") as (agent, _):
            text = await agent.ok("cmd_run", argv=fetching("http://a.mock.test/x", site.url))
            assert text == "Exit code 0.\nfrom the proxy\nhello"
            assert "hello" in await agent.ok("cmd_run", argv=tunnelling("b.mock.test", 443))
            assert "403" in await agent.ok("cmd_run", argv=tunnelling("other.test", 443))
            assert "407" in await agent.ok("cmd_run", argv=tunnelling("blocked.mock.test", 443))
            assert "made" not in await agent.ok("cmd_run", argv=["env"])
    paths = ["http://a.mock.test/x", "b.mock.test:443", "blocked.mock.test:443"]
    assert [path for path, _ in company.visits] == paths
    login = f"Basic {base64.b64encode(b'user:made@up').decode()}"
    assert {headers["Proxy-Authorization"] for _, headers in company.visits} == {login}

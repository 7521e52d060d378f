"""Who is asked about a connection and when, and what happens while a command waits."""

import anyio
import mcp_types as types
import pytest

from tests.support.approvals import Person, harness, meanwhile, waiting
from tests.support.commands import any_command, job_of, needs_sandbox, python, sleepers
from tests.support.hosts import (
    agent_with_names,
    allowing,
    fetching,
    free_port,
)
from tests.support.isolation import PRIVATE, PUBLIC
from tests.support.project import ERAS

pytestmark = needs_sandbox


class Dialog:
    def __init__(self):
        self.messages = []

    async def __call__(self, context, params):
        self.messages.append(params.message)
        return types.ElicitResult(action="accept", content={"allow": True})


@pytest.mark.parametrize("era", ERAS)
async def test_the_client_is_asked_while_the_command_waits(project, site, private, era):
    urls = [f"http://www.mock.test:{site.port}", f"http://listed.test:{private.port}"]
    argv = ["sh", "-c", 'echo started >> starts; exec "$@"', "-", *fetching(*urls)]
    dialog = Dialog()
    async with agent_with_names(
        project,
        *("--policy", any_command(project)),
        dns={"www.mock.test": PUBLIC},
        hosts=f"{PRIVATE} listed.test\n",
        mode=era,
        elicitation_callback=dialog,
    ) as (agent, _):
        assert (await agent.ok("cmd_run", argv=argv)).startswith("Exit code 0.\nhello\nhello")
    assert project.read("starts") == "started\n"
    public, listed = dialog.messages
    assert "wants to reach www.mock.test?" in public
    assert f"The address is private ({PRIVATE})" in listed


async def test_a_name_that_turns_out_private_costs_a_second_question_only_once(project, private):
    dialog, argv = Dialog(), fetching(f"http://inner.test:{private.port}")
    async with agent_with_names(
        project,
        *("--policy", any_command(project)),
        dns={"inner.test": PRIVATE},
        elicitation_callback=dialog,
    ) as (agent, _):
        for _ in range(2):
            assert await agent.ok("cmd_run", argv=argv) == "Exit code 0.\nhello"
    assert ["a private address" in message for message in dialog.messages] == [False, True, True]


async def test_the_queue_answers_a_command_that_waits_or_one_that_is_repeated(project, site):
    async with project.agent(any_command(project), approver="queue") as agent:
        job = job_of(await agent.ok("cmd_run", argv=fetching(site.url), background=True))
        (request,) = await waiting(project)
        assert f"`harness approve {request['id']}`" in await agent.ok("cmd_poll", id=job)
        await harness(project, "approve", request["id"])
        assert await agent.ok("cmd_poll", id=job, wait_s=40) == "Exit code 0.\nhello"

        job = job_of(await agent.ok("cmd_run", argv=fetching(site.url), background=True))
        (request,) = await waiting(project)
        assert "run it again" in await agent.ok("cmd_stop", id=job)
        await harness(project, "approve", request["id"])
        assert await agent.ok("cmd_run", argv=fetching(site.url)) == "Exit code 0.\nhello"


async def test_one_command_cannot_raise_questions_without_end(project):
    person = Person()
    trying = python(
        "import urllib.request as r\n"
        "for n in range(25):\n"
        "    try: r.urlopen(f'http://host{n}.test')\n"
        "    except OSError as error: said = error.read().decode()\n"
        "print(said)"
    )
    async with project.agent(any_command(project), approver=person) as agent:
        assert "may raise 20 questions" in await agent.ok("cmd_run", argv=trying)
    assert len(person.requests) == 20


async def until(condition):
    with anyio.fail_after(60):
        while not condition():  # noqa: ASYNC110
            await anyio.sleep(0.02)


async def test_what_a_command_gave_up_on_takes_no_room_and_is_never_sent(project, site, private):
    retrying = python(
        "import urllib.request as r, time\n"
        "for n in range(300):\n"
        f"    try: r.urlopen('{site.url}/order', b'x', timeout=0.01)\n"
        "    except OSError: pass\n"
        "open('done', 'w').close()\n"
        f"r.urlopen('{site.url}/last')"
    )
    async with project.agent(any_command(project, allowing(PRIVATE)), approver="queue") as agent:
        job = job_of(await agent.ok("cmd_run", argv=retrying, background=True))
        await until((project.root / "done").exists)
        text = await agent.ok("cmd_run", argv=fetching(private.url), timeout_s=30)
        (request,) = await waiting(project)
        assert "hello" in text
        assert f"It is waiting. Ask the user to run `harness approve {request['id']}`" in text
        await harness(project, "approve", request["id"])
        assert "Exit code 0" in await agent.ok("cmd_poll", id=job, wait_s=40)
    assert [path for path, _ in site.visits] == ["/last"]


async def test_a_grant_frees_other_commands_and_its_revocation_holds_at_once(project, site):
    pausing = '"$@"; until test -e go; do sleep 0.02; done; "$@"'
    argv = ["sh", "-c", pausing, "-", *fetching(site.url)]
    async with project.agent(any_command(project), approver="queue") as agent:
        for _ in range(2):
            await agent.ok("cmd_run", argv=argv, background=True)
        first, _ = await waiting(project, 2)
        await harness(project, "approve", first["id"], "--for", "always")
        await until(lambda: len(site.visits) == 2)
        (grant,) = await anyio.to_thread.run_sync(project.json, "grants")
        await harness(project, "grants", "revoke", grant["id"])
        project.write({"go": ""})
        await waiting(project, 2)
    assert len(site.visits) == 2


def asking_client(project, dialog, era="auto"):
    flags = ["--policy", any_command(project)]
    return project.stdio_agent(*flags, era=era, elicitation_callback=dialog)


@pytest.mark.parametrize("era", ERAS)
async def test_a_servers_question_is_asked_while_another_command_waits(project, site, era):
    port, dialog = free_port(), Dialog()
    server = python(
        "import socket, urllib.request as r\n"
        f"visitor = socket.create_server(('', {port})).accept()[0]\n"
        f"visitor.sendall(r.urlopen('{site.url}').read())"
    )
    visiting = f"until cat < /dev/tcp/127.0.0.1/{port}; do sleep 0.05; done"
    async with asking_client(project, dialog, era) as agent:
        await agent.ok("cmd_run", argv=server, background=True)
        assert "hello" in await agent.ok("cmd_run", argv=["bash", "-c", visiting])
    assert len(dialog.messages) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_a_cancelled_call_ends_a_command_that_has_asked(project, site, era):
    nap = 7731 + ERAS.index(era)
    argv = ["sh", "-c", f'"$@"; exec sleep {nap}', "-", *fetching(site.url)]
    async with asking_client(project, Dialog(), era) as agent:
        async with meanwhile(agent.call("cmd_run", argv=argv)):
            await until(lambda: sleepers(nap))
        await until(lambda: not sleepers(nap))


async def test_a_dialog_that_the_queue_has_overtaken_is_told_so(project, site):
    async def decline_late(context, params):
        (request,) = await waiting(project)
        await harness(project, "approve", request["id"])
        await until(lambda: site.visits)
        return types.ElicitResult(action="decline")

    async with asking_client(project, decline_late) as agent:
        text = await agent.ok("cmd_run", argv=fetching(site.url))
    assert text.startswith("Exit code 0.\nhello")
    assert "already answered elsewhere" in text


async def test_an_answer_that_comes_too_late_serves_the_repeated_command(project, site):
    class Slow(Dialog):
        async def __call__(self, context, params):
            await until((project.root / "gave up").exists)
            await anyio.sleep(1)
            return await super().__call__(context, params)

    argv = python(
        "import urllib.request as r, os\n"
        "again = os.path.exists('gave up')\n"
        f"try: print(r.urlopen('{site.url}', timeout=30 if again else 1).read())\n"
        "except OSError: open('gave up', 'w').close()"
    )
    async with asking_client(project, dialog := Slow()) as agent:
        assert "Run it again." in await agent.ok("cmd_run", argv=argv)
        assert "hello" in await agent.ok("cmd_run", argv=argv)
    assert len(dialog.messages) == 1


async def test_more_hosts_than_a_client_has_rounds_for_take_a_poll(project, site):
    dns, dialog = {f"h{n}.test": PUBLIC for n in range(12)}, Dialog()
    argv = fetching(*(f"http://{name}:{site.port}" for name in dns))
    flags = ["--policy", any_command(project)]
    async with agent_with_names(project, *flags, dns=dns, elicitation_callback=dialog) as (
        agent,
        _,
    ):
        job = job_of(await agent.ok("cmd_run", argv=argv))
        assert "Exit code 0" in await agent.ok("cmd_poll", id=job, wait_s=40)
    assert (len(dialog.messages), len(site.visits)) == (12, 12)

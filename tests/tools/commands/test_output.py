"""What a model gets of a command's output, and the arguments that stand in for a shell."""

import json
import re

import pytest

from harness_bridge import Answer
from tests.support.approvals import Person
from tests.support.commands import BOTH_MODES, any_command, job_of, python, sh

COUNTING = python("for n in range(20_000): print('line', n)")


async def test_long_output_is_about_8_kb_and_mostly_its_end(project):
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=COUNTING)
    head, _, end = re.split(r"(\[.*not shown.*\])", text)
    assert head.startswith("Exit code 0.\nline 0\n")
    assert end.endswith("\nline 19999")
    assert 7_500 < len(text) < 8_300
    assert len(end) > 2.5 * len(head)


async def test_redrawn_lines_are_folded_before_anything_is_cut(project):
    drawing = python(
        "for part in range(50):\n"
        "    for n in range(5_000): print(f'\\r\\x1b[32mpart {part}: {n}\\x1b[0m', end='')\n"
        "    print('\\r\\x1b[K')"
    )
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=drawing)
    assert text.splitlines() == ["Exit code 0.", *(f"part {n}: 4999" for n in range(50))]


async def test_a_line_that_was_read_half_drawn_is_folded_when_read_again(project):
    argv = sh("printf 'old state'; until test -e go; do sleep 0.02; done; printf '\\rnew\\nend'")
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=argv, background=True)
        job = job_of(text)
        while "old state" not in text:
            text = await agent.ok("cmd_poll", id=job, wait_s=0.1)
        project.write({"go": ""})
        assert (await agent.ok("cmd_poll", id=job, wait_s=40)).startswith("Exit code 0.\nnew\nend")
        assert await agent.ok("cmd_poll", id=job, offset=0) == "Exit code 0.\nnew\nend"


async def test_tail_and_grep_select_from_all_of_the_output(project):
    async with project.agent(any_command(project)) as agent:
        text = await agent.ok("cmd_run", argv=COUNTING, tail=2)
        assert text == "Exit code 0.\nline 19998\nline 19999"
        for selection, lines in [
            ({"grep": r"^line (7|12345)$"}, ["line 7", "line 12345"]),
            ({"grep": "777", "tail": 1}, ["line 19777"]),
            ({"grep": "line 1$", "offset": 100}, ["[No line matches, in 208,890 bytes.]"]),
        ]:
            assert (await agent.ok("cmd_poll", id=1, **selection)).splitlines()[1:] == lines
        assert "Narrow grep" in await agent.ok("cmd_poll", id=1, grep="line")
        assert "not shown" in await agent.ok("cmd_poll", id=1, tail=10_000)
        text = await agent.fails("failed", "cmd_run", argv=sh("echo a; echo b; exit 3"), grep="a")
        assert text == "error[failed]: Exit code 3.\na"


async def test_nobody_is_asked_about_a_call_that_cannot_succeed(project):
    person = Person()
    async with project.agent("coding", approver=person) as agent:
        await agent.fails("not_found", "cmd_run", argv=["no-such-program"])
        await agent.fails("not_found", "cmd_run", argv=["ls"], cwd="missing")
        assert "unclosed group" in await agent.fails("invalid", "cmd_run", argv=["ls"], grep="(")
        for env in ({"A=B": ""}, {"-i": ""}, {"A": "\0"}):
            await agent.fails("invalid", "cmd_run", argv=["ls"], env=env)
    assert person.requests == []


@pytest.mark.parametrize(
    ("argv", "output"),
    [
        (["printf", "a\\nb\\n", "2>&1"], "a\nb"),
        (["printf 'a\\nb\\n' 2>&1"], "a\nb"),
        ("printf 'a\\nb\\n' 2>&1 | tail -n 1", "b"),
        (["printf", "a\\nb\\n", "2>&1", "|", "tail", "-1"], "b"),
        ("printf 'a\\nb\\nc' 2>/dev/null | grep 'a\\|c'", "a\nc"),
        ("echo 2 '#3' > /dev/null", "2 #3"),
        ("echo 'a 1<2' \"b 2>c\" 2>&1", "a 1<2 b 2>c"),
        ("printf 'a1\\na2\\nb' | grep a | tail -1", "a2"),
        (["A=x y", "printenv", "A"], "x y"),
        (["A='x y' printenv A"], "x y"),
    ],
)
async def test_the_advice_for_shell_syntax_works_as_given(project, argv, output):
    async with project.agent(any_command(project, '[commands]\nsettable = ["A"]')) as agent:
        advice = await agent.fails("invalid", "cmd_run", argv=argv)
        words, more = re.search(r"argv: (\[.*?\])(?:, with (.*?))?\.(?: |$)", advice).groups("")
        arguments = {"argv": json.loads(words), **json.loads(f"{{{more}}}")}
        assert await agent.ok("cmd_run", **arguments) == f"Exit code 0.\n{output}"


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_variable_that_is_not_settable_is_asked_about_with_its_value(project, mode):
    policy = any_command(project, '[commands]\nsettable = ["LEVEL"]', mode=mode)
    person = Person(Answer.allow("run"))
    async with project.agent(policy, approver=person) as agent:
        text = await agent.ok("cmd_run", argv=["printenv", "LEVEL"], env={"LEVEL": "$(a) b"})
        assert text == "Exit code 0.\n$(a) b"
        for _ in range(2):
            await agent.ok("cmd_run", argv=["true"], env={"OTHER": "a b"})
        await agent.fails("denied", "cmd_run", argv=["true"], env={"OTHER": "changed"})
    assert [r.summary for r in person.requests] == [
        "run OTHER='a b' true",
        "run OTHER=changed true",
    ]

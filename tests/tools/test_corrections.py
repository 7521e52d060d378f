"""What models really send is understood where it is plain, and otherwise answered with a call."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness_bridge import Answer, HostTool
from harness_bridge.base.locations import state_folder
from harness_policy import load_policy
from harness_tools.errors import ToolError
from harness_tools.fs import file_tools
from tests.support.commands import any_command
from tests.support.files import v4a

BODY = "THE BODY"
HIDDEN = "[8 characters]"
EDIT = {"path": "f", "old": "before", "new": BODY}


@pytest.mark.parametrize(
    "arguments",
    [
        {"edits": json.dumps([EDIT])},
        {"edits": json.dumps(EDIT)},
        {"edits": [json.dumps(EDIT)]},
        {"edits": EDIT | {"all": None}},
        {"file_path": "f", "old_string": "before", "new_string": BODY},
        {"filePath": "f", "oldString": "before", "newString": BODY, "replaceAll": None},
        {"path": "f", "edits": [{"oldText": "before", "newText": BODY}]},
    ],
)
async def test_the_approval_and_the_log_see_the_corrected_edit(project, arguments):
    project.write({"f": "before\n"})
    requests = []

    async def approver(request):
        requests.append(request)
        return Answer.allow()

    async with project.agent("ask", approver=approver) as agent:
        await agent.ok("fs_read", file_path="f", offset="1", limit=None)
        await agent.ok("fs_edit", **arguments)
    assert project.read("f") == f"{BODY}\n"
    assert [request.summary for request in requests] == ["write f"]
    assert [call["arguments"] for call in project.json("log")] == [
        {"path": "f", "offset": 1},
        {"edits": [{"path": "f", "old": "[6 characters]", "new": HIDDEN}]},
    ]


async def test_content_under_any_name_stays_out_of_the_log_and_the_events(project):
    async with project.agent("read-only") as agent:
        for code, tool, arguments in [
            ("denied", "fs_write", {"filePath": "f", "file_text": BODY}),
            ("denied", "fs_patch", {"input": v4a("*** Add File: f", f"+{BODY}")}),
            ("denied", "fs_edit", {"edits": json.dumps([EDIT])}),
            ("invalid", "fs_edit", {"edits": json.dumps([EDIT])[:-2]}),
            ("invalid", "fs_write", {"path": "f", "content": "other", "contents": BODY}),
            ("invalid", "fs_write", {"content": "other", "source": BODY}),
        ]:
            await agent.fails(code, tool, **arguments)
    stored = (file.read_bytes() for file in state_folder().rglob("*") if file.is_file())
    assert not any(BODY.encode() in data for data in stored)


async def test_the_policy_decides_the_corrected_call(project):
    project.write({".env": "swordfish\n"})
    async with project.agent("ask") as agent:
        await agent.fails("denied", "fs_read", file_path=".env")
        await agent.fails("outside_root", "fs_write", target_file="../a", contents="")
        assert "rm -r src" in await agent.fails("denied", "cmd_run", command="rm -r src")


async def test_the_words_of_other_search_tools(project):
    project.write({"a.py": "1\nHit\n3\n", "b.js": "hit\n"})
    async with project.agent() as agent:
        for arguments, expected in [
            ({"-i": True, "-A": "1", "-n": True, "type": "py"}, "a.py:2:Hit\na.py-3-3"),
            ({"-i": "true", "output_mode": "files_with_matches", "head_limit": 0}, "a.py\nb.js"),
            ({"output_mode": "content", "include": "*.js", "path": None}, "b.js:1:hit"),
            ({"pattern": 3, "-B": 1}, "a.py-2-Hit\na.py:3:3"),
        ]:
            assert await agent.ok("fs_search", **{"pattern": "hit"} | arguments) == expected
        assert await agent.ok("fs_find", pattern="*.py") == "a.py"


async def test_one_path_for_a_list(project):
    project.commit({"[id].js": "1\n", "b": "1\n"})
    project.write({"[id].js": "2\n", "b": "2\n"})
    async with project.agent() as agent:
        expected = await agent.ok("git_diff", paths=["[id].js"])
        for arguments in ({"paths": "[id].js"}, {"path": "[id].js"}, {"paths": '["[id].js"]'}):
            assert await agent.ok("git_diff", **arguments) == expected
        await agent.fails("invalid", "git_diff", paths="['b']")


async def test_a_command_line_is_split_only_where_a_shell_would_do_no_more(project):
    async with project.agent(any_command(project)) as agent:
        line = """printf '%s|' "a b" HEAD~1 --c='$d'"""
        output = await agent.ok("cmd_run", command=line, timeout=30_000, description="Print")
        assert output == "Exit code 0.\na b|HEAD~1|--c=$d|"
        assert await agent.ok("cmd_run", cmd=["echo", 5], workdir=".") == "Exit code 0.\n5"
        for line in ("echo *", "echo $A", 'echo "$A"', "echo ~", "a\nb", "a; b", "A=1 a", "a 'b"):
            await agent.fails("invalid", "cmd_run", command=line)
    logged = {"argv": ["printf", "%s|", "a b", "HEAD~1", "--c=$d"], "timeout_s": 30}
    assert project.json("log")[0]["arguments"] == logged


async def test_what_is_not_plain_changes_nothing_and_is_answered_with_a_call(project):
    project.write({"f": "before\n"})
    edit = '{"edits": [{"path": "f", "old": <your text>, "new": %s}]}'
    async with project.agent() as agent:
        await agent.ok("fs_read", path="f")
        await agent.fails("exists", "fs_write", file_path="f", content="")
        for tool, arguments, nearest in [
            ("fs_write", {"file": "g", "content": ""}, '{"path": "g", "content": <your text>}'),
            ("fs_write", {"path": "g", "content": {"a": 1}}, '{"path": "g", "content": <text>}'),
            ("fs_write", {"path": "g", "content": 1}, '{"path": "g", "content": <text>}'),
            ("fs_delete", {"path": "f", "file_path": "g"}, '{"path": "f"}'),
            ("fs_delete", {"path": "f", "dry_run": True}, '{"path": "f"}'),
            ("fs_edit", EDIT | {"new": None}, edit % "<text>"),
            ("fs_edit", {"edits": [EDIT], "path": "g"}, edit % "<your text>"),
            ("fs_edit", {"edits": [EDIT], "replace_all": True}, edit % "<your text>"),
            ("fs_search", {"patern": "a", "context": 99}, '{"pattern": "a", "context": 50}'),
            ("cmd_run", {"command": "ls", "timeout": 1800}, '{"argv": ["ls"], "timeout_s": 1800}'),
        ]:
            text = await agent.fails("invalid", tool, **arguments)
            assert text.endswith(f"\nThe nearest valid call: {nearest}")
        append = {"path": "f", "content": "more", "overwrite": True, "append": True}
        assert "more than you meant" in await agent.fails("invalid", "fs_write", **append)
    assert list(project.tree()) == ["f"]
    assert project.read("f") == "before\n"


def label(path: str, names: list[str], limit: int | None = 5) -> str:
    """Label a thing."""
    return repr((path, names, limit))


async def test_a_host_s_tool_keeps_its_names_and_its_nulls(project):
    policy = project.policy('defaults.external = "allow"')
    async with project.agent(policy, tools=[HostTool(label)]) as agent:
        said = await agent.ok("host__label", path="[1]", names='["a"]', limit=None)
        assert said == "('[1]', ['a'], None)"
        await agent.fails("invalid", "host__label", file_path="a", names=[])
        deep = "[" * 150 + "]" * 150
        await agent.fails("too_large", "host__label", path="a", names=deep)


NAMES = st.sampled_from(
    ["edits", "path", "file_path", "old_string", "new", "all", "type", "-A", "mode", "limit", "x"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner) | inner.map(json.dumps)
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.dictionaries(NAMES, VALUES, max_size=4))
def test_the_call_that_is_logged_is_the_one_that_is_validated(project, arguments):
    for tool in file_tools(load_policy(project.root, "coding")):
        logged = tool.correct(arguments)
        assert tool.correct(logged) == logged
        try:
            validated = tool.validate(logged)
        except ToolError:
            continue
        assert validated.model_dump(exclude_unset=True) == logged

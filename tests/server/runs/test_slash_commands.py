"""The project's slash commands, as MCP prompts and as the prompt of a run."""

import json
import os
import subprocess

import pytest
from mcp import MCPError

from harness_bridge.testing import Say, ScriptedModel
from tests.support import harnesses
from tests.support.briefed import launch, marks
from tests.support.project import ERAS

FIX = "---\ndescription: Fix a bug: quickly\nargument-hint: [number]\n---\nFix $ARGUMENTS.\n"


async def prompt_of(agent, name, arguments=""):
    (message,) = (await agent.client.get_prompt(name, {"arguments": arguments})).messages
    assert message.role == "user"
    return message.content.text


@pytest.mark.parametrize("era", ERAS)
async def test_the_commands_of_every_harness_are_prompts(project, era):
    project.write({".claude/commands/fix.md": FIX, ".cursor/commands/fix.md": "Another."})
    async with project.stdio_agent("--policy", "read-only", era=era) as agent:
        project.write({".opencode/command/git/sum up.md": "# Sum up\r\nAll.".encode("utf-16")})
        listed = (await agent.client.list_prompts()).prompts
        assert [(p.name, p.description, p.arguments[0].description) for p in listed] == [
            ("fix", "Fix a bug: quickly", "[number]"),
            ("git:sum-up", "Sum up", None),
        ]
        assert await prompt_of(agent, "fix", "bug 7") == "Fix bug 7."
        assert await prompt_of(agent, "git:sum-up") == "# Sum up\nAll."
        with pytest.raises(MCPError, match="There is no prompt"):
            await prompt_of(agent, "../fix")
        with pytest.raises(MCPError, match="one argument"):
            await agent.client.get_prompt("fix", {"number": "7"})


EXPANSIONS = [
    ("$1|$2|$3", "a 'b c'", "a|b c|$3"),
    ("$0|$1|$ARGUMENTS[2]", 'a "b c" d', "a|b c|d"),
    ("$1|$2", "a \u201cb c\u201d", "a|b c"),
    ("---\n---\nFix $1.", "it", "Fix it."),
    ("$1 $2", "don't stop", "don't stop"),
    ("$ARGUMENTS, $1", r"$1 \1 $ARGUMENTS", r"$1 \1 $ARGUMENTS, $1"),
    (r"It costs \$1 or $100.", "why", "It costs $1 or $100.\n\nwhy"),
    ("Review $ARGUMENTS.", "", "Review ."),
    ("See @a/b.md, `@c` and d@example.org.", "", "See `@a/b.md`, `@c` and d@example.org."),
    ("!$1 $2@a", "@b", r"\! `@b` $2`@a`"),
    ("$ARGUMENTS /add-dir ..", "", r"\ /add-dir .."),
]


async def test_arguments_fill_their_places_once(project):
    async with project.agent() as agent:
        for template, arguments, expected in EXPANSIONS:
            project.write({".claude/commands/a.md": template})
            assert await prompt_of(agent, "a", arguments) == expected


async def test_a_name_s_accents_may_be_in_either_unicode_form(project):
    project.write({".claude/commands/re\u0301sume\u0301.md": "Sum up $1."})
    turn = await launch(project, prompt="/r\xe9sume\u0301 it")
    assert turn.prompt.endswith("Sum up it.")


async def test_nothing_in_a_command_is_executed_or_read(project):
    text = "Status: !`touch made` $(touch made) @.env"
    project.write({".claude/commands/a.md": text, ".env": "hunter2"})
    turn = await launch(project, prompt="/a")
    plain = "Status: ! `touch made` $(touch made) `@.env`"
    assert f"\n\n{plain}\n\n[The commands marked with ! were not run." in turn.prompt
    assert "hunter2" not in turn.prompt
    assert not (project.root / "made").exists()


def test_opencode_finds_nothing_to_run_or_read_in_a_prompt(project, home):
    harnesses.write_home({"private.txt": "MARK_private"})
    touch, file = f"`touch {home}/made`", "@~/private.txt"
    forms = [f"!{touch}", f"!$2{touch}", f"!$ARGUMENTS{touch}", file, f"$2{file}", f"@a/{file}"]
    project.write({".claude/commands/fix.md": "\n".join(["MARK_command", *forms, f"\xe9{file}"])})
    argv = [harnesses.install("opencode"), "run", "--title", "Fix", "--command", "bridge:fix"]
    env = {"PWD": str(project.root), "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    with ScriptedModel(Say("Done.")) as model:
        harnesses.sign_in("opencode", model)
        project.harness("attach", "opencode")
        subprocess.run(argv, cwd=project.root, env=os.environ | env, input=b"", timeout=120)
    assert marks(json.dumps(model.requests[0].body)) == ["command"]
    assert not (home / "made").exists()


async def test_a_menu_gets_no_control_characters(project):
    text = '---\ndescription: "a\\e[2Jb"\nargument-hint: ["x\\ny"]\n---\nGo.'
    project.write({".claude/commands/a.md": text})
    async with project.agent() as agent:
        (prompt,) = (await agent.client.list_prompts()).prompts
    assert (prompt.description, prompt.arguments[0].description) == (r"a\x1b[2Jb", r"[x\ny]")


async def test_a_command_that_cannot_be_used_is_not_listed_and_says_why(project, home):
    folder = project.root / ".claude/commands"
    project.write({".env": "hunter2", f"{folder}/long.md": "x" * 70_000, f"{folder}/empty.md": ""})
    project.write({f"{folder}/many.md": "$ARGUMENTS " * 5_000, home / "a.md": "Outside."})
    (folder / "secret.md").symlink_to(project.root / ".env")
    (folder / "out.md").symlink_to(home / "a.md")
    causes = {"secret": "policy", "out": "outside", "long": "64 kB", "empty": "no prompt"}
    async with project.agent() as agent:
        assert [prompt.name for prompt in (await agent.client.list_prompts()).prompts] == ["many"]
        for name, cause in (causes | {"many": "16 MB"}).items():
            with pytest.raises(MCPError, match=cause):
                await prompt_of(agent, name, "x" * 100_000)
    turn = await launch(project, prompt="/secret")
    assert (turn.prompt, turn.end.error.code) == (None, "launch_failed")
    assert turn.end.error.message.startswith("/secret cannot be used. The policy does not allow")


async def test_a_run_expands_its_harness_s_own_command_first(project):
    project.write({".claude/commands/fix.md": FIX, ".cursor/commands/fix.md": "Own $ARGUMENTS"})
    turn = await launch(project, prompt="/fix the\ncart\n")
    assert turn.prompt.endswith("\n\nOwn the\ncart")
    assert turn.start.prompt == "/fix the\ncart\n"


@pytest.mark.parametrize("prompt", ["/usr/bin/x fails", "/usr.", "Try /usr", "/tmp is full"])
async def test_any_other_prompt_stays_as_typed(project, prompt):
    project.write({".claude/commands/usr.md": "No.", ".claude/commands/usr/bin/x.md": "No."})
    turn = await launch(project, prompt=prompt)
    assert turn.prompt.endswith(f"\n\n{prompt}")
    assert ("no command /tmp," in turn.notices) == prompt.startswith("/tmp")

"""The project's and the user's instructions reach a launched model once, as the policy allows."""

import json
import os

import pytest

from harness_bridge.testing import Call, Say, ScriptedModel
from tests.support import cursor_agent, harnesses
from tests.support.briefed import call, launch, marks
from tests.support.commands import needs_sandbox
from tests.support.harnesses import write_home

PROJECT = {
    "CLAUDE.md": "MARK_claude @AGENTS.md\nSee @docs/more.md. Not @.env",
    "AGENTS.md": 'MARK_agents \x1b[2J """ \\ {env:HOME} @docs/more.md',
    "docs/more.md": "MARK_more",
    "CLAUDE.local.md": "MARK_local",
    ".claude/rules/a.md": "MARK_rule",
    ".claude/rules/python.md": "---\npaths:\n  - '**/*.py'\n---\nMARK_python",
    ".cursor/rules/b.mdc": "---\nglobs:\nalwaysApply: true\n---\nMARK_cursor",
    ".claude/commands/fix.md": "MARK_command $ARGUMENTS",
    "api/CLAUDE.md": "MARK_api",
    "api/app.py": "",
    "web/AGENTS.md": "MARK_web",
    ".env": "MARK_secret",
}
USERS = {
    ".claude/CLAUDE.md": "MARK_user_claude",
    ".codex/AGENTS.md": "MARK_user_codex",
    ".config/opencode/AGENTS.md": "MARK_user_opencode",
}


def read(path):
    return call("fs_read", path=path)


def link(folder, links):
    for name, target in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)


@pytest.mark.parametrize("harness", harnesses.REAL)
def test_each_real_harness_gets_each_kind_once_also_in_a_later_turn(project, harness):
    project.write(PROJECT)
    write_home(USERS)
    policy = project.policy('extends = "coding"\ndefaults.memory = "allow"')
    look = Call("fs_read", {"path": "api/app.py"})
    keep = Call("project_remember", {"text": "MARK_note"})
    plan = Call("run_tasks", {"tasks": [{"text": "Look", "state": "doing"}]})
    with ScriptedModel(plan, look, look, Say("First.")) as model:
        harnesses.use(harness, model)
        done = project.harness("run", harness, "/fix it", "--policy", policy, "--json")
        start, *others = harnesses.events_of(done)
        project.write({"CLAUDE.local.md": "MARK_changed"})
        model.extend([look, keep, Say("Second.")])
        project.harness("run", harness, "More.", "--resume", start["run"])
        resumed = model.requests[-2]
        project.harness("run", harness, "Anew.", "--policy", policy)

    def told(request):
        return sorted(marks(json.dumps(request.body)))

    opening = ["user_claude", "user_codex", "user_opencode", "claude", "agents", "more", "local"]
    opening += ["rule", "cursor"]
    assert told(model.requests[0]) == sorted([*opening, "command"])
    assert "MARK_command it" in json.dumps(model.requests[0].body)
    now = [*(mark for mark in opening if mark != "local"), "changed"]
    kept = [] if harness == "opencode" else ["local"]  # only that one replaces its briefing
    assert told(resumed) == sorted([*now, *kept, "command", "api", "python"])
    assert told(model.requests[-1]) == sorted([*now, "note"])
    assert start["instructions"] == [
        *(f"~/{name}" for name in USERS),
        *("CLAUDE.md", "AGENTS.md", "docs/more.md", "CLAUDE.local.md"),
        *(".claude/rules/a.md", ".cursor/rules/b.mdc"),
    ]
    assert "tasks.updated" in [event["type"] for event in others]


async def test_a_client_that_we_did_not_launch_is_told_nothing_twice(project):
    project.write(PROJECT)
    write_home(USERS)
    async with project.agent() as agent:
        assert marks(agent.client.instructions + await agent.ok("fs_read", path="api/app.py")) == []


def test_the_terminal_lists_them_and_what_is_missing(project, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    project.write({"AGENTS.md": "@.env @a.md", "a.md": "A.", ".env": "x", "api/AGENTS.md": "B."})
    cursor_agent.install(call("fs_list", path="api"), {"say": "Done."})
    printed = project.harness("run", "cursor", "Go.", "--policy", "coding").stdout
    assert "\nInstructions AGENTS.md, a.md\n" in printed
    assert "\n! Instructions were left out. The policy does not allow reading .env.\n" in printed
    assert "\n! Gave the model the instructions in api/AGENTS.md.\n" in printed


async def test_a_copy_a_link_and_an_overridden_file_add_nothing(project):
    project.write({"AGENTS.md": "MARK_shared\n", ".cursorrules": "MARK_shared\r\n", "a/x": ""})
    project.write({"a/AGENTS.md": "MARK_replaced", "a/AGENTS.override.md": "MARK_override"})
    link(project.root, {"CLAUDE.md": "AGENTS.md", "a/CLAUDE.md": "../AGENTS.md"})
    turn = await launch(project, read("a/x"))
    assert (marks(turn.prompt), marks(turn.results[0])) == (["shared"], ["override"])


async def test_imports_are_found_in_prose_only(project):
    taken = ["a.md", "sub/b.md", "sub/c.txt", "with space.md", "__d__.md", "e.md", "f.md", "g.md"]
    project.write({name: f"MARK_{number}" for number, name in enumerate(taken)})
    project.write({"no.md": "MARK_no", "sub/b.md": "MARK_1 @c.txt @../CLAUDE.md"})
    text = (
        "See @a.md, @./sub/b.md#part and (@with\\ space.md).\n\n- **@__d__.md**\n\n"
        f"<important>\n@e.md\n</important>\n\n@{project.root}/f.md @g.md\n\n"
        "`@no.md` me@no.md <!-- @no.md --> @types/node @sub @/components @gone.md\n\n"
        "```\n@no.md\n```\n\n    @no.md\n\n<!--\n@no.md\n-->\n"
    )
    project.write({"CLAUDE.md": text})
    turn = await launch(project)
    assert marks(turn.prompt) == list("01234567")
    left_out = [line for line in turn.notices.split("\n") if line.startswith("Instructions")]
    assert left_out == [
        "Instructions were left out. CLAUDE.md imports gone.md, which does not exist."
    ]


async def test_the_project_cannot_reach_a_secret_a_denied_file_or_the_outside(project, home):
    write_home({"private.md": "MARK_home", "rules/a.md": "MARK_rules"})
    imports = f"@.env @hidden/a.md @~/private.md @{home}/private.md @../home/private.md @out.md"
    project.write({"AGENTS.md": f"MARK_agents {imports} @fifo.md @loop.md @binary.md"})
    project.write({".env": "MARK_env", "hidden/a.md": "MARK_hidden", "binary.md": b"MARK_\0\0\1"})
    project.write({"api/x": "", ".cursor/rules/a.mdc": "MARK_asked"})
    os.mkfifo(project.root / "fifo.md")
    links = {"CLAUDE.md": ".env", "CLAUDE.local.md": "hidden/a.md", "loop.md": "loop.md"}
    links |= dict.fromkeys(["out.md", "api/AGENTS.md"], home / "private.md")
    link(project.root, links | {".claude/rules": home / "rules", ".cursor/rules/again": "."})
    rules = '[[deny]]\ncategory = "read"\npaths = ["hidden/"]\n'
    rules += '[[ask]]\ncategory = "read"\npaths = [".cursor/"]'
    turn = await launch(project, read("api/x"), policy=project.policy(f'extends="coding"\n{rules}'))
    assert marks(turn.prompt + turn.results[0]) == ["agents"]
    assert turn.start.instructions == ("AGENTS.md",)
    for cause in [
        "does not allow reading CLAUDE.md.",
        "does not allow reading .cursor/rules/a.mdc.",
        "out.md leads outside the root.",
        ".claude/rules leads outside the root.",
        "api/AGENTS.md leads outside the root.",
        "fifo.md is a FIFO.",
        "binary.md is not text.",
    ]:
        assert cause in turn.notices


async def test_the_users_files_may_be_links_and_import_prose_but_no_login(
    project, home, monkeypatch
):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "chosen"))
    imports = "@beside.md @~/notes.md @~/.codex/auth.json @~/.ssh/notes.md"
    write_home({"dotfiles/claude": f"MARK_user {imports}", "dotfiles/beside.md": "MARK_beside"})
    write_home({"notes.md": "MARK_notes", ".codex/auth.json": "MARK_login"})
    write_home({".ssh/notes.md": "MARK_ssh", ".claude/CLAUDE.md": "MARK_unused"})
    write_home({"chosen/rules/a.md": "MARK_rule"})
    # A model could have pointed the link in the root anywhere.
    link(project.root, {"mine.md": home / ".codex/auth.json"})
    link(
        home,
        {"chosen/CLAUDE.md": "../dotfiles/claude", ".codex/AGENTS.md": project.root / "mine.md"},
    )
    assert marks((await launch(project)).prompt) == ["user", "beside", "notes", "rule"]
    only_src = project.policy('[[allow]]\ncategory = "read"\npaths = ["src/"]')
    assert marks((await launch(project, policy=only_src)).prompt) == []


@pytest.mark.parametrize("base", ["read-only", "coding"])
async def test_the_users_imports_obey_rules_and_closed_folders(project, home, base):
    files = {".config/sops/age/keys.txt": "key", ".aws/notes.md": "aws", "private/a.md": "denied"}
    files |= {"diary/a.md": "diary", "a.asked.md": "asked", ".claude/more.md": "more"}
    write_home({name: f"MARK_{mark}" for name, mark in files.items()})
    link(home, {"linked.md": ".aws/notes.md"})
    imports = " ".join(f"@~/{name}" for name in [*files, "linked.md"])
    write_home({".claude/CLAUDE.md": f"MARK_user {imports}"})
    rules = '[[deny]]\ncategory = "read"\npaths = ["**/private/"]\n'
    rules += '[[deny]]\ncategory = "outside"\npaths = ["~/diary/"]\n'
    rules += '[[ask]]\ncategory = "read"\npaths = ["**/*.asked.md"]\n'
    rules += '[[ask]]\ncategory = "outside"\n'
    turn = await launch(project, policy=project.policy(f'extends = "{base}"\n{rules}'))
    assert marks(turn.prompt) == ["user", "more"]
    assert "does not allow reading ~/.config/sops/age/keys.txt." in turn.notices


async def test_a_folders_files_come_with_the_first_work_there(project):
    project.write({f"{name}/AGENTS.md": f"MARK_{name[-1]}" for name in ["a", "a/b", "c", "d", "e"]})
    project.write({"a/b/x": "", "f/AGENTS.md": "MARK_a", "node_modules/p/AGENTS.md": "MARK_no"})
    project.write({"e/AGENTS.md": "MARK_e\n@more.md", "e/more.md": "MARK_more", "c/.env": ""})
    project.write({"node_modules/p/x": ""})
    first = await launch(
        project,
        *(read("a/b/x"), read("a/b/x"), read("c/.env"), read("node_modules/p/x")),
        call("fs_write", path="c/new/x", content=""),
        *(read("e/AGENTS.md"), call("fs_list", path="f")),
    )
    assert marks(first.prompt) == []
    expected = [["a", "b"], [], [], [], ["c"], ["e", "more"], ["a"]]
    assert list(map(marks, first.results)) == expected
    assert "The project's instructions for a/b, from a/b/AGENTS.md:\n\nMARK_b" in first.results[0]
    project.write({"a/AGENTS.md": "MARK_changed"})
    second = await launch(project, read("a/b/x"), resume=first.end.run)
    assert marks(second.results[0]) == ["changed"]


async def test_a_resumed_turn_is_told_each_change_once(project):
    project.write({"AGENTS.md": "MARK_one", "CLAUDE.md": "MARK_same"})
    run = (await launch(project)).end.run
    for text, expected in [("two", ["two"]), ("two", []), ("one", ["one"])]:
        project.write({"AGENTS.md": f"MARK_{text}"})
        assert marks((await launch(project, resume=run)).prompt) == expected


@needs_sandbox
async def test_a_command_works_in_its_folder(project):
    project.write({"api/AGENTS.md": "MARK_api"})
    policy = project.policy('extends = "coding"\n[[allow]]\ncommands = ["true"]')
    calls = [call("cmd_run", argv=["true"], cwd=cwd) for cwd in (".", "api")]
    assert list(map(marks, (await launch(project, *calls, policy=policy)).results)) == [[], ["api"]]


CONDITIONS = [
    'paths:\n  - "src/**/*.{ts,tsx}"\n  - "docs/**"',
    "paths:\n- **/*.tsx",
    "paths: src/*.{ts,tsx}, docs/**",
    "paths: [docs/**, *.tsx]",
    'globs: ["*.tsx"]',
    "globs: [ab].ts[x]",
    "description: Views: how to write them\nglobs: *.css,*.tsx\nalwaysApply: false",
    "paths:\n  - \u201csrc/*.tsx\u201d",
    "paths:\n  - **/*.tsx # views",
    "globs: *.css; *.tsx # views",
]


async def test_a_rule_with_paths_waits_for_one_of_them(project):
    for number, condition in enumerate(CONDITIONS):
        folder = ".cursor" if "globs" in condition else ".claude"
        project.write({f"{folder}/rules/ui/{number}.md": f"---\n{condition}\n---\nMARK_{number}"})
    project.write({"src/a.tsx": "", "src/a.py": "", "web/a.py": ""})
    project.write({"web/.cursor/rules/own.mdc": "---\nglobs: *.py\n---\nMARK_web"})
    project.write({".claude/rules/bad.md": "---\npaths: 'a[z-a]'\n---\nMARK_bad"})
    described = "---\ndescription: How to release\nglobs:\nalwaysApply: false\n---\nMARK_release"
    project.write({".cursor/rules/release.mdc": described})
    turn = await launch(project, *map(read, ["web/a.py", "src/a.py", "src/a.tsx", "src/a.tsx"]))
    assert marks(turn.prompt) == ["bad"]
    assert "bad.md applies to all paths, because" in turn.notices
    assert "\n- .cursor/rules/release.mdc: How to release\n" in turn.prompt
    assert list(map(marks, turn.results)) == [["web"], [], list("0123784569"), []]
    assert "paths:" not in turn.results[2]


async def test_a_rule_may_use_yaml_s_other_words(project):
    rules = {"yes": "globs: x\nalwaysApply: yes", "no": "alwaysApply: no", "none": "globs: null"}
    project.write({f".cursor/rules/{n}.mdc": f"---\n{r}\n---\nMARK_{n}" for n, r in rules.items()})
    turn = await launch(project)
    assert marks(turn.prompt) == ["none", "yes"]
    assert "\n- .cursor/rules/no.mdc: a rule" in turn.prompt


async def test_an_import_may_be_typed_as_on_another_system_or_in_another_script(project):
    names = ["caf\xe9.md", "the\u0301.md", "docs/a.md", "b.md", "c.md", "d.md"]
    project.write({name: f"MARK_{number}" for number, name in enumerate(names)})
    text = '@cafe\u0301.md @th\xe9.md @docs\\a.md 参见\uff1a@b.md\u3001@c.md\u3002然后 "see @d.md"'
    project.write({"CLAUDE.md": text})
    assert marks((await launch(project)).prompt) == list("012345")


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
async def test_files_may_be_saved_as_on_windows(project, encoding, newline):
    prose = "Écrivez les réponses en français, s'il vous plaît."
    files = {"AGENTS.md": f"{prose}\n@a.md\n", "a.md": "MARK_a\n", "a.py": ""}
    files[".claude/rules/a.md"] = f"---\npaths: '*.py'\n---\n{prose}\n"
    project.write({n: text.replace("\n", newline).encode(encoding) for n, text in files.items()})
    turn = await launch(project, read("a.py"))
    assert f"from AGENTS.md:\n\n{prose}\n@a.md\n\n" in turn.prompt
    assert marks(turn.prompt) == ["a"]
    assert turn.results[0].endswith(f"from .claude/rules/a.md:\n\n{prose}")


async def test_what_is_too_long_too_deep_or_too_many_is_named(project):
    project.write(
        {f"{n}.md": f"MARK_{n} @{n + 1}.md" for n in range(1, 8)} | {"CLAUDE.md": "@1.md"}
    )
    for name in "abc":
        project.write({f".claude/rules/{name}.md": f"MARK_{name}\n{'é' * 50_000}\nMARK_end"})
    project.write({f".cursor/rules/{number}.mdc": "" for number in range(1_001)})
    turn = await launch(project)
    assert marks(turn.prompt) == list("12345ab")
    assert len(turn.prompt.encode()) < 131 * 1024
    assert turn.prompt.count("[Cut here. Read the rest with fs_read.]") == 2
    assert "- .claude/rules/c.md: there was no room" in turn.prompt
    for cause in [
        "6.md is over 5 imports deep.",
        "a.md is too long, so it was cut after 2 lines.",
        "c.md is past 128 kB in all.",
        ".cursor/rules has over 1,000 entries.",
    ]:
        assert cause in turn.notices


async def test_instructions_that_do_not_fit_in_a_result_come_with_the_next(project):
    project.write({"a/AGENTS.md": "MARK_a\n" + "Be brief.\n" * 5_000, "a/long": "word " * 9 + "\n"})
    project.write({"a/long": project.read("a/long") * 2_000, "short": ""})
    full, following = (await launch(project, read("a/long"), read("short"))).results
    assert full.endswith("[Instructions that come with the next short result: a/AGENTS.md]")
    assert (marks(full), marks(following)) == ([], ["a"])
    assert following.endswith("Be brief.\n[Cut here. Read the rest with fs_read.]")
    assert max(len(full.encode()), len(following.encode())) <= 30_000

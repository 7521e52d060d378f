"""What a person sees of a run."""

import itertools
import json
import random
import re
import shlex

from rich.cells import cell_len

from tests.support import cursor_agent, harnesses
from tests.support.project import HARNESS
from tests.support.terminal import Terminal


def test_shows_text_calls_and_diffs_and_then_a_summary(project, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    cursor_agent.install(
        {"say": "I will write it."},
        {"call": "fs_write", "arguments": {"path": "new.txt", "content": "new\n"}},
        {"call": "fs_read", "arguments": {"path": ".env"}},
        {"say": "Done."},
    )
    printed = project.harness("run", "cursor", "Write it.", "--policy", "coding").stdout
    run = re.match(r"Run (\w+) in ", printed)[1]
    assert "  » I will write it.\n✓ fs_write new.txt\n" in printed
    assert "  │ +new\n✗ fs_read .env\n  │ error[denied]: " in printed
    assert printed.endswith(
        "  » Done.\n\n"
        "Run finished: 1 file changed, 1 call refused.\n"
        "Changed  new.txt\n"
        "Used     100 tokens in (30 cached), 20 out\n"
        f"Review   harness diff {run}\n"
        f"Undo     harness undo {run}\n"
        f"Resume   harness run cursor --resume {run} PROMPT\n"
    )


def test_the_model_cannot_forge_a_line_of_ours(project, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    breaks = ["\n", "\r", "\x1b[2K\x1b[G", "\x9b1G", "\u2028", "\b" * 9, "\t" * 5, "字" * 18]
    forgery = "".join(f"x{gap}✓ FORGED" for gap in [*breaks, *(" " * n for n in range(25, 45))])
    cursor_agent.install(
        {"say": forgery},
        {"call": "fs_read", "arguments": {"path": forgery}},
        {"call": "fs_write", "arguments": {"path": "a\n✓ FORGED", "content": forgery}},
        {"exit": forgery},
    )
    with Terminal(project, "run", "cursor", "Hi.", "--policy", "coding", columns=40) as terminal:
        assert terminal.exit_code() == 1
    lines = [line for line in terminal.text.split("\n") if "FORGED" in line]
    assert len(lines) > 50
    assert not any(line.startswith(("✓ FORGED", "FORGED")) for line in lines)
    assert max(len(line) + line.count("字") for line in lines) <= 40
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028]", terminal.text)


WAIT = "import os, time\nprint('early\\n' * 9 + '\\a✓ last', flush=True)\n"
WAIT += "while not os.path.exists('go'): time.sleep(0.05)"


def working(project, monkeypatch):
    """A run that stays in a command until the file `go` exists. Returns its arguments."""
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    project.write({"wait.py": WAIT})
    tasks = [{"text": "Look", "state": "done"}, {"text": "Test\n✓ FORGED", "state": "doing"}]
    cursor_agent.install(
        {"call": "run_tasks", "arguments": {"tasks": tasks}},
        {"call": "cmd_run", "arguments": {"argv": ["python3", "wait.py"]}},
        {"say": "**Done.**"},
    )
    policy = project.policy("extends = 'coding'\n[[allow]]\ncommands = ['python3 wait.py']")
    return ["run", "cursor", "Go.", "--policy", str(policy)]


def test_a_footer_shows_what_is_going_on_and_leaves_no_trace(project, monkeypatch):
    arguments = working(project, monkeypatch)
    env = {"PS1": "shell> ", "ENV": ""}
    with Terminal(project, "-i", program="sh", env=env, columns=200) as terminal:

        def footer():
            return "\n".join(terminal.lines).rstrip().partition("Tasks ")[2]

        terminal.type(f"{shlex.join([str(HARNESS), *arguments])}\n")
        terminal.see("✓ last")
        assert re.fullmatch(
            r"1 of 2 done\n  \[x\] Look\n  \[>\] Test\\n✓ FORGED\n"
            r"[⠀-⣿] cmd_run python3 wait.py  \d+ s\n(  │ early\n){4}  │ \\x07✓ last",
            footer(),
        )
        terminal.type("\x1a")
        terminal.see("Stopped")
        assert not footer()
        assert not terminal.screen.cursor.hidden
        terminal.type("fg\n")
        terminal.see("✓ last")
        assert "fg" in "".join(terminal.lines)  # the echo was back
        terminal.type("\n\n")
        project.write({"go": ""})
        terminal.see("Resume")
        assert not terminal.screen.cursor.hidden
        screen = "\n".join(terminal.lines)
    assert "\n✓ cmd_run python3 wait.py\n" in screen
    assert "  » Done.\nTasks 1 of 2 done\n" in screen
    assert screen.count("Tasks") == 1
    assert not re.search("[⠀-⣿]|early", screen)


def test_into_a_pipe_nothing_moves_and_nothing_is_rendered(project, monkeypatch):
    project.write({"go": ""})
    printed = project.harness(*working(project, monkeypatch)).stdout
    assert (
        "Tasks 1 of 2 done\n  [x] Look\n  [>] Test\\n✓ FORGED\n"
        "✓ cmd_run python3 wait.py\n  » **Done.**\n\nRun finished"
    ) in printed


MARKDOWN = """\
# Fixed
It **skipped** `a[0]`: see [this](https://docs.example.org/a), List<T>, __init__.py &#x202e;

9. A point that has to be folded in this window, behind its number
   - nested

```python
def f():\treturn 1
```

| File | Change |
|---|---|
| a.py | one |

| Wide | Wider |
|---|---|
| aaaaaaaaaaaaaaaaaaaaaaaaa | bbbbbbbbbbbbbbbbbbbbbbbbb |

| One |
|---|
| a | dropped |

<!-- hidden -->
[unused]: https://docs.example.org/b
"""
RENDERED = """\
  » Fixed
  » It skipped a[0]: see this
  » (https://docs.example.org/a), List<T>,
  » __init__.py &#x202e;
  »
  » 9. A point that has to be folded in this
  »    window, behind its number
  »    • nested
  »
  »   def f():    return 1
  »
  » File  Change
  » a.py  one
  »
  » • Wide: aaaaaaaaaaaaaaaaaaaaaaaaa
  »   Wider: bbbbbbbbbbbbbbbbbbbbbbbbb
  »
  » | One |
  » |---|
  » | a | dropped |
  »
  » <!-- hidden -->
  » [unused]: https://docs.example.org/b
"""


def test_markdown_is_rendered_and_no_word_is_lost(project, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    deep = [">" * 40 + " bottom", "*a " * 2000 + "middle" + "* " * 2000, "[" * 60_000 + "far"]
    cursor_agent.install(*({"say": text} for text in [*deep, MARKDOWN]))
    with Terminal(project, "run", "cursor", "Hi.", "--policy", "coding", columns=50) as terminal:
        assert terminal.exit_code() == 0
    assert RENDERED in "\n".join(terminal.lines)
    assert all(word in terminal.text for word in ("bottom", "middle", "far"))
    assert b"\x1b[1mskipped" in terminal.raw
    assert b"\x1b[35mdef" in terminal.raw


def test_continue_takes_the_run_that_this_harness_last_worked_in(project, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    seen = cursor_agent.install({"say": "Yes."})
    refused = project.harness("run", "cursor", "Hi.", "--continue", exits=2)
    assert "cursor has no run in" in refused.stderr
    for prompt in ("First.", "Second."):
        project.harness("run", "cursor", prompt, "--policy", "coding")
    first = project.json("runs")[1]["id"]
    project.harness("run", "cursor", "Again.", "--resume", first[:5])
    project.harness("run", "cursor", "More.", "--continue")
    assert [run["follow_ups"] for run in project.json("runs")] == [[], ["Again.", "More."]]
    assert len(json.loads(seen.read_text())["prompts"]) == 3
    project.harness("run", "codex", "Hi.", "--continue", exits=2)
    project.harness("run", "cursor", "Hi.", "--continue", "--resume", first, exits=2)


async def test_diff_stat_counts_each_file(project):
    project.write({"a b": "-- x\nkept\n", "gone": "x\n"})
    async with project.agent() as agent:
        for path in ("a b", "gone"):
            await agent.ok("fs_read", path=path)
        await agent.ok(
            "fs_write", path="a b", content="++ y\nkept\ndiff --git a/x b/x", overwrite=True
        )
        await agent.ok("fs_delete", path="gone")
        await agent.ok("fs_write", path="año\n1 file", content="x\n" * 100)
    assert project.harness("diff", "--stat").stdout == (
        " a b           |   3 +-\n"
        ' "año\\n1 file" | 100 ++++++++++++++++++++ (new)\n'
        " gone          |   1 - (deleted)\n"
        "3 files changed, 102 lines added, 2 removed\n"
    )
    project.harness("undo")
    assert project.harness("diff", "--stat", agent.endpoint.run[:4]).stdout == ""


def test_any_markdown_keeps_its_words_and_stays_behind_the_margin(project, monkeypatch):
    monkeypatch.setenv("CURSOR_API_KEY", harnesses.KEY)
    marks = ["\n", "\n", "\n\n", " ", "\t", "- ", "1. ", "> ", "# ", "```", "`", "*", "**", "_"]
    marks += ["[", "](", ")", "![", "<", ">", "|", "|\n|-|-|\n|", "\n---\n", "&#10;", "\\", "\r"]
    pick, words = random.Random(1), (chr(0x4E00 + n) for n in itertools.count())
    texts = [
        "".join(next(words) if pick.random() < 0.3 else pick.choice(marks) for _ in range(40))
        for _ in range(300)
    ]
    cursor_agent.install(*({"say": text} for text in texts))
    with Terminal(project, "run", "cursor", "Hi.", "--policy", "coding", columns=30) as terminal:
        assert terminal.exit_code() == 0
    shown = set(terminal.text)
    assert [text for text in texts if not set(re.findall("[一-鿿]", text)) <= shown] == []
    for line in terminal.text.split("\n"):
        if re.search("[一-鿿]", line):
            assert line.startswith(("  » ", "  ┆ "))
            assert cell_len(line) <= 30

"""What a person sees of a run."""

import re

from tests.support import cursor_agent, harnesses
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

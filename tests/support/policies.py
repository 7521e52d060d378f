"""Real policy files, and short ways to ask about them."""

import shlex
from datetime import date

from harness_policy import PROJECT_FILE, Action, Category, Facts, decide, load_policy

FACTS = Facts(date(2030, 6, 15), is_closed=lambda path: False)


def load(project, text="", *, project_file=None, user=None, system=None, trusted=False):
    """`text` is the policy that `--policy` names, or None for no such option."""
    files = {}
    for name, content in {"user": user, "system": system}.items():
        if content is not None:
            files[f"{name}_file"] = project.root.with_name(f"{name}.toml")
            files[f"{name}_file"].write_text(f"version = 1\n{content}")
    (project.root / PROJECT_FILE).unlink(missing_ok=True)
    if project_file is not None:
        project.write({PROJECT_FILE: f"version = 1\n{project_file}"})
    chosen = None if text is None else project.policy(text)
    return load_policy(project.root, chosen, is_trusted=lambda digest: trusted, **files)


def action(text, tool="some_tool", **details):
    """From `write src/a.py`, `command git push` or `network example.org`."""
    category, _, subject = text.partition(" ")
    if category == "command":
        details["argv"] = tuple(shlex.split(subject))
    elif subject:
        details["host" if category in ("network", "connect", "push") else "path"] = subject
    return Action(Category(category), tool, **details)


def verdict(policy, text, *, facts=FACTS, grants=(), **details):
    return str(decide(policy, action(text, **details), facts, grants).verdict)

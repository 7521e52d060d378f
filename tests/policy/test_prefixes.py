"""Grants for a command with any further arguments."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_policy import Action, Category, Grant
from harness_policy.actions import UNCONFINED
from tests.support.policies import action, load, verdict


def grants_for(line, **details):
    return Grant.for_prefix([action(f"command {line}", **details)])


@pytest.mark.parametrize(
    ("line", "kept"),
    {
        "cargo test -p a parse": "cargo test",
        "cargo run -- a": "cargo run",
        "git log -3": "git log",
        "git stash pop -q": "git stash pop",
        "npm install left-pad": "npm install",
        "npm run build": "npm run build",
        "pnpm add a": "pnpm add",
        "npx jest a": "npx jest",
        "uv run pytest -x": "uv run pytest",
        "uv run python -m pytest -x": "uv run python -m pytest",
        "uv pip install a": "uv pip install",
        ".venv/bin/python3.12 -B -m pytest a": ".venv/bin/python3.12 -B -m pytest",
        "python manage.py migrate shop": "python manage.py migrate",
        "python tool.py a": "python tool.py a",
        "./deploy 'to staging' -n": "./deploy 'to staging' -n",
    }.items(),
)
def test_a_known_command_is_shortened_and_any_other_kept_whole(line, kept):
    (grant,) = grants_for(line)
    assert str(grant) == f"command {kept} ... (in any folder, with any further arguments)"
    assert grant.covers(action(f"command {line} more"))


@pytest.mark.parametrize(
    "line",
    [
        *("sh", "bash -c 'echo a'", "/bin/BASH -lc a", "python", "python3.12 -c 1", "python -m"),
        *("python -m timeit 1", "python -", "node", "node -e 1", "perl -e 1", "deno eval 1"),
        *("env cargo test", "xargs", "sudo ls", "timeout 5 ls", "find . -name a", "awk 1"),
        *("npx", "npx -c a", "npx tsx@4", "uv run", "uv run python", "uv run --with a pytest"),
        *("uv run env ls", "uv tool run", "poetry run sh -c a", "pnpm exec", "yarn node", "yarn"),
        *("npm exec", "npm run env", "bundle exec", "git", "git -c a=b log", "git bisect run"),
        *("git submodule foreach ls", "docker run image", "rustup run stable", "make"),
        *("python manage.py shell -c 1", "wrap --", "wrap sh -c a", "wrap env", "a " * 300),
        *("rbash", "xonsh", "bash +x", "node inspect", "npm create a", "pnpm create a"),
        "a " + "b" * 3_000,
    ],
    ids=lambda line: line[:30],
)
def test_what_would_run_anything_has_no_prefix(line):
    assert grants_for(line) == []


WORDS = st.lists(st.sampled_from(["a", "a b", "'", "...", "", "a'", "\n", "b", "#"]), max_size=4)


@given(WORDS, WORDS)
def test_a_prefix_covers_whole_words_only(first, second):
    asked, later = (Action(Category.COMMAND, "cmd_run", argv=("own", *w)) for w in (first, second))
    (grant,) = Grant.for_prefix([asked])
    assert grant.covers(later) == (second[: len(first)] == first)
    assert Grant.narrowest(asked).covers(later) == (first == second)


def test_a_release_that_knows_no_prefixes_finds_nothing_covered():
    """It compares all three fields with those of the command, whose revision is one of two."""
    for revision in ("", UNCONFINED):
        (grant,) = grants_for("cargo test", revision=revision)
        assert shlex.split(grant.subject) == ["cargo", "test", "..."]
        assert grant.revision not in ("", UNCONFINED)


def test_a_prefix_answers_no_narrower_rule_no_deny_and_no_other_sandbox(project):
    text = (
        "extends = 'coding'\n[[ask]]\ncommands = ['git push']\n"
        "[[ask]]\ncommands = ['git push --force']\n[[deny]]\ncommands = ['git push --mirror']"
    )
    policy = load(project, text, user="[[ask]]\ncommands = ['git push live']")
    grants = grants_for("git push origin")
    for line, expected in {
        "git push": "allow",
        "git push fork main": "allow",
        "git push fork --force": "ask",
        "git push live": "ask",
        "git push --mirror": "deny",
        "git pushy": "ask",
        "./git push": "ask",
    }.items():
        assert verdict(policy, f"command {line}", grants=grants) == expected, line
    assert verdict(policy, "command git push", grants=grants, revision=UNCONFINED) == "ask"

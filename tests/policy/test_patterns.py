"""Patterns give the answers that they always gave, and none can make matching hang."""

import random
import re
from collections import Counter

import pytest

from harness_bridge import BridgeError, Require
from harness_policy.patterns import CommandPattern, PathPatterns
from tests.support.old_patterns import old_path_match, old_word_match

STARS, NAME = "*a" * 25 + "*b", "a" * 120
PIECES = [*"aabA.é*****??///\\ []!-", "**", "**/", "/**/", "[!a]", "[^b]", "[ab]", "[+-a]", "[]a]"]


def test_paths_match_as_in_the_first_release():
    chance, answers = random.Random(1), Counter()
    names = ["a", "a", "b", "ab", "aa", "ba", "aab", "A", ".a", "é", "]", "[", "a b", "a\n"]
    for _ in range(2_500):
        patterns = [
            chance.choice(["", "", "", "!"])
            + "".join(chance.choices(PIECES, k=chance.randint(1, 6)))
            for _ in range(chance.randint(1, 2))
        ]
        options = {"anchored": chance.random() < 0.5, "generous": chance.random() < 0.5}
        try:
            old_path_match(patterns, "a", **options)
        except re.error:
            with pytest.raises(ValueError, match="bad character range"):
                PathPatterns(patterns, **options)
            continue
        compiled = PathPatterns(patterns, **options)
        for depth in (0, 1, 1, 2, 2, 3, 4, 5):
            path = "/".join(chance.choices(names, k=depth)) or "."
            answers[expected := old_path_match(patterns, path, **options)] += 1
            assert compiled.match(path) == expected, (patterns, path, options)
    assert min(answers[True], answers[False]) > 2_000


def test_command_words_match_as_in_the_first_release():
    chance, answers = random.Random(2), Counter()
    for _ in range(3_000):
        pattern = "".join(chance.choices("aab***\\", k=chance.randint(1, 7)))
        word = "".join(chance.choices("aaab/\\\n", k=chance.randint(0, 7)))
        answers[expected := old_word_match(pattern, word)] += 1
        assert CommandPattern(f"x {pattern}", generous=False).match(["x", word]) == expected
    assert min(answers[True], answers[False]) > 300


@pytest.mark.parametrize("generous", [False, True])
@pytest.mark.parametrize(
    ("pattern", "start"),
    [
        (STARS, f"b{NAME}"),
        ("*?" * 25 + "*b", f"b{NAME}"),
        ("*[!x]" * 25 + "*b", f"b{NAME}"),
        ("**/a/" * 25 + "**/*b", "b/" + "a/" * 100 + "a"),
        ("*a*/" * 25 + "*b", f"b{NAME}/" * 25 + "a"),
    ],
    ids=["stars", "marks", "sets", "folders", "names"],
)
def test_many_wildcards_in_a_path(pattern, start, generous):
    patterns = PathPatterns([pattern], anchored=True, generous=generous)
    assert (patterns.match(start), patterns.match(f"{start}b")) == (False, True)


async def test_many_wildcards_in_every_part_of_a_policy(project):
    project.write({NAME: "plain\n", f"{NAME}b": "hidden\n"})
    policy = f"""
        extends = "coding"
        secrets = ["{STARS}"]
        deny = [
            {{category = "write", paths = ["{STARS}"]}},
            {{commands = ["{STARS} ...", "echo {STARS}"]}},
            {{tools = ["{"*?" * 25}*b"]}},
        ]"""
    async with project.stdio_agent("--policy", project.policy(policy)) as agent:
        assert "plain" in await agent.ok("fs_read", path=NAME)
        await agent.fails("denied", "fs_read", path=f"{NAME}b")
        await agent.ok("fs_write", path=f"{NAME}c", content="")
        await agent.fails("denied", "fs_write", path=f"{NAME}ab", content="")
        denial = await agent.fails("denied", "cmd_run", argv=["echo", NAME, f"{NAME}b"])
        assert "project-policy.toml" in denial


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (f'hosts = ["{STARS}"]', "is not a host"),
        (f'hosts = ["{"a" * 4097}"]', "over 4,096 characters"),
        (f'tools = ["{"[" * 4097}"]', "over 4,096 characters"),
        (f'category = "read"\npaths = ["{"[" * 4097}"]', "over 4,096 characters"),
        (f'commands = ["{"a" * 65_537}"]', "over 65,536 characters"),
    ],
    ids=["host with stars", "host", "tool", "path", "command"],
)
def test_a_pattern_past_a_limit_is_refused(project, rule, problem):
    policy = project.policy(f"[[deny]]\n{rule}")
    assert problem in project.harness("policy", "check", "--policy", policy, exits=2).stderr


@pytest.mark.parametrize(
    ("pattern", "problem"), [("a" * 4097, "4,096"), ("[z-a]", "range z-a")], ids=["long", "range"]
)
def test_a_faulty_required_path_is_refused_at_once(pattern, problem):
    with pytest.raises(BridgeError, match=problem):
        Require(paths=[pattern])

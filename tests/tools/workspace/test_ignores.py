"""A .gitignore means what it means to git."""

import os
import random

import pytest

from harness_tools.workspace.ignores import Ignores

PIECES = [
    *"aaabbé.****??/// \\[]!-#",
    *("/**/", "/**", "[!a]", "[^b]", "[a-b]", "[b-a]", "[]a]", "[a/]", "[\\]]", "\\ ", "\\*"),
    *("[[:alpha:]]", "[[:punct:]a]", "[[:odd:]]", "[[:a]", "\x0c"),
]
NAMES = ["a", "b", "ab", "aa", "ba", ".a", "é", "a ", "*", "]", "-", "#a", "!a"]


def line(chance):
    text = "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
    # Git before 2.52 takes `a**/` for `a` and `**/`, against its own manual.
    while any(f"{before}**" in text for before in "abé.? \\]!-#\x0c["):
        text = text.replace("**", "*")
    return chance.choice(["", "", "", "!", "**/", "!**/"]) + text + chance.choice(["\n", "\r\n"])


@pytest.mark.parametrize("seed", range(2))
def test_the_answers_are_those_of_git(project, seed):
    chance, paths = random.Random(seed), []
    project.git("init")
    for case in range(150):
        inner = chance.choice(NAMES)
        for folder in (f"{case}", f"{case}/{inner}"):
            rules = "".join(line(chance) for _ in range(chance.randint(1, 4)))
            project.write({f"{folder}/.gitignore": rules})
        for _ in range(20):
            names = [chance.choice([inner, *NAMES]) for _ in range(chance.randint(1, 4))]
            paths.append("/".join([f"{case}", *names]))
            if chance.random() < 0.1:
                (project.root / paths[-1]).mkdir(parents=True, exist_ok=True)
    asked = os.fsencode("\0".join(paths))
    expected = set(project.git("check-ignore", "--stdin", "-z", input=asked).split("\0")) - {""}
    ignores = Ignores(project.root)
    ours = {p for p in paths if ignores.match(f"{p}/" if (project.root / p).is_dir() else p)}
    assert ours == expected
    assert 200 < len(expected) < len(set(paths)) - 200


@pytest.mark.parametrize(
    ("pattern", "start"),
    [("*a" * 25 + "*b", "a" * 120), ("**/a/" * 25 + "*b", "a/" * 100 + "a")],
    ids=["stars", "folders"],
)
def test_many_wildcards(project, pattern, start):
    project.write({".gitignore": pattern})
    ignores = Ignores(project.root)
    assert (ignores.match(start), ignores.match(f"{start}b")) == (False, True)


def test_a_path_may_be_deeper_than_the_stack(project):
    project.write({".gitignore": "b"})
    ignores = Ignores(project.root)
    assert [ignores.match("a/" * 1_500 + name) for name in "ab"] == [False, True]


def test_only_whole_lines_within_the_limits_count(project):
    start = f"a\n{'*' * 4097}\n".ljust(1024 * 1024 - 2, "#")
    project.write({".gitignore": f"{start}\n*.log\n"})
    ignores = Ignores(project.root)
    assert [ignores.match(name) for name in ("a", "b", "b.log")] == [True, False, False]

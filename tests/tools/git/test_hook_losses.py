"""Whatever a hook does with git, uncommitted work of every kind is still there afterwards."""

import random
import shutil

import pytest

from tests.support.approvals import Approver
from tests.support.commands import BOTH_MODES, needs_sandbox
from tests.support.commits import ALLOWING, committed, confined, hook

pytestmark = [pytest.mark.usefixtures("identity"), needs_sandbox]

OLD, MINE = "one\n", "one\nmy work\n"
OURS = ["a", "new", "lib/site-packages/ours.py", "node_modules/new/deep/ours.js"]
OTHERS = ["b", "lib/site-packages/x.py", "vendor/node_modules/x/i.js"]
LOOSE = ["loose/c", "vendor/node_modules/loose.js", "notes.local", "dist/made", "newly/.venv/x"]
FORMAT = "sed -i s/one/ONE/ a b"
GIT = shutil.which("git")
REWRITES = [
    "git stash -q",
    "git stash -qk",
    "git stash -qu",
    "git stash -qa",
    "git stash -q -- a b",
    "git reset -q --hard",
    "git checkout -- .",
    "git checkout -qf",
    "git checkout HEAD -- .",
    "git restore .",
    "git restore -s HEAD -SW .",
    "git reset -q; git checkout .",
    "git read-tree HEAD; git checkout-index -af",
    "git diff HEAD | git apply -R",
    "git -c alias.wipe='reset -q --hard' wipe",
    "git rm -rqf .",
    "git clean -qfd",
    "git clean -qfdx",
    "git add -A; git reset -q --hard",
]


@pytest.fixture
def busy(project):
    tracked = ["a", "lib/site-packages/ours.py", "gone", *OTHERS]
    project.commit(dict.fromkeys(tracked, OLD) | {".gitignore": "*.local\ndist\n"})
    project.write(dict.fromkeys([*OURS, *OTHERS, *LOOSE], MINE))
    project.write({".gitignore": "*.local\ndist\nnewly\n"})
    (project.root / "gone").unlink()
    return project


async def commit(project, script, mode="required", paths=OURS):
    hook(project, "pre-commit", script)
    async with project.agent(confined(project, mode=mode), approver=Approver()) as agent:
        return await agent.call("git_commit", message="Two", paths=paths)


def work(project):
    """Every file, in a form that the hooks' formatter does not change."""
    files = project.tree().items()
    return {path: content.lower() for path, (_, content) in files if content is not False}


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_stash_that_cannot_be_popped_is_no_fix(busy, mode):
    before = busy.tree()
    text = await commit(busy, f"git stash -q; {FORMAT}; git stash pop -q", mode)
    assert busy.tree() == before
    assert "[Put back as they were before the hooks: .gitignore, a, b, gone, " in text
    assert "repeat the call" not in text
    busy.harness("undo", exits=1)
    assert busy.tree() == before


@pytest.mark.parametrize(
    ("script", "is_committed"),
    [
        ("git stash -qk; sed -i s/one/ONE/ b; git stash pop -q || git stash drop -q", True),
        ("git checkout -- .; sed -i s/one/ONE/ b", True),
        ("git stash -qku; echo made > loose/c; git stash drop -q; git clean -qfd", True),
        (f"git stash -q; {FORMAT}; git stash drop -q; git add a", False),
        (f"git checkout HEAD -- a; {FORMAT.removesuffix(' b')}; git add a", False),
        (f"git stash -q; git stash pop -q; git restore .; {FORMAT}; git add a", False),
        (f"git diff HEAD a | git apply -R --cached; git restore a; {FORMAT}; git add a", False),
        (f"env -i {GIT} reset -q --hard; {FORMAT}; git add a", False),
    ],
)
async def test_a_hook_that_passes_commits_all_the_work_or_nothing(busy, script, is_committed):
    before = busy.tree()
    text = await commit(busy, script)
    assert busy.tree() == before
    assert text.startswith("Committed") == is_committed
    assert ("may lack some of their changes" in text) != is_committed
    assert busy.git("show", "HEAD:a") == (MINE if is_committed else OLD)


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_ignored_files_are_not_for_a_hook_to_stash_or_clean(busy, mode):
    busy.write({"secret.local/.env": "swordfish\n"})
    before = busy.tree()
    text = await commit(busy, "git stash -qka || git -C . clean -fdX || git stash push --all", mode)
    assert text.count("refused, since it removes ignored files") == 3
    assert busy.tree() == before


async def test_an_ignored_file_comes_back_from_a_git_that_the_hook_found_itself(busy):
    await commit(busy, f"{GIT} stash -qka; exit 1")
    assert busy.read("notes.local") == MINE


async def test_a_large_file_of_the_commit_comes_back(busy):
    busy.write({OURS[2]: (large := "x" * 17_000_000)})
    assert "Put back" in await commit(busy, "git reset -q --hard; exit 1")
    assert busy.read(OURS[2]) == large


async def test_a_fix_stands_beside_git_commands_that_cannot_have_cost_work(project):
    project.commit({"a": OLD, "b": OLD, "c": OLD})
    project.write({"a": MINE, "b": MINE})
    script = f"""set -e; git stash store $(git stash create); git clean -nx; git reset -q; {FORMAT}
        git checkout-index -a --prefix=$(mktemp -d)/; git add a; git stash drop -q
    """
    hook(project, "pre-commit", script)
    async with project.agent(project.policy(ALLOWING)) as agent:
        text = await agent.ok("git_commit", message="Two", paths=["a"])
    assert "Put back" not in text
    assert committed(project) == ["M", "a"]
    assert project.git("show", "HEAD:a") == project.read("b") == "ONE\nmy work\n"


async def test_a_fix_stands_if_the_stash_was_popped(busy):
    text = await commit(busy, "sed -i s/one/ONE/ a; git add a; git stash -qku; git stash pop -q")
    assert "Put back" not in text
    assert busy.git("show", "HEAD:a") == busy.read("a") == "ONE\nmy work\n"


@pytest.mark.parametrize("seed", range(4))
async def test_no_sequence_of_git_commands_loses_work(busy, seed):
    chance = random.Random(seed)
    steps = [
        *chance.sample(REWRITES, 3),
        FORMAT,
        chance.choice(["git stash pop", "git add -u"]),
    ]
    chance.shuffle(steps)
    script = "; ".join([*steps, chance.choice(["true", "false", "git stash clear"])])
    paths, before = ["a", *chance.sample(OURS[1:], 2)], work(busy)
    text = await commit(busy, script, chance.choice(["required", "off"]), paths)
    assert work(busy) == before, f"{script}\n{text}"

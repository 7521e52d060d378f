"""What hooks stage is decided, what else they do to git is discarded, and no work is lost."""

import os
import shutil
import threading
from contextlib import suppress

import anyio
import mcp_types as types
import pytest

from benchmarks.client import ServerDiedError, bridge
from harness_bridge import Answer
from harness_tools.sandbox.bubblewrap import FEW_LAYERS
from tests.support.approvals import Approver, Person, harness, meanwhile, pending_id
from tests.support.commands import BOTH_MODES, needs_sandbox
from tests.support.commits import ALLOWING, committed, confined, git_state, hook
from tests.support.project import ERAS
from tests.support.repositories import Tripwire, add_submodule, sibling, subfolder
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.usefixtures("identity"), needs_sandbox]

COMMIT = {"message": "Two", "paths": ["a"]}
FIX = "echo fixed > a; git add a"
FIX_DIFF = "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-2\n+fixed"


@pytest.fixture
def edited(project):
    project.commit({"a": "1\n", "b": "1\n", ".gitignore": "runs\n"})
    project.write({"a": "2\n"})
    return project


def commits(project):
    return int(project.git("rev-list", "--count", "HEAD"))


def has_object(project, content):
    name = project.git("hash-object", "--stdin", input=content.encode()).strip()
    return bool(project.git("cat-file", "-t", name, check=False))


async def test_a_file_that_a_hook_brings_in_is_a_commit_to_ask_about(edited):
    hook(edited, "pre-commit", f"{FIX}; echo made > c; git add c; git rm -q b")
    async with edited.agent(approver=(approver := Approver())) as agent:
        text = await agent.ok("git_commit", **COMMIT)
    _, second = approver.requests
    assert second.summary == "commit what hooks changed in 3 files to main"
    assert "to main: 3 files.\n  a\n  b\n  c\n" in text
    for shown in (second.preview, text):
        assert all(part in shown for part in (FIX_DIFF, "--- a/b\n", "+made"))
    assert " ".join(committed(edited)) == "M a D b A c"
    assert edited.git("status", "--short") == ""
    edited.harness("undo")
    assert edited.git("status", "--short") == " M a\n D c\n?? b\n"
    assert (edited.read("a"), edited.read("b")) == ("2\n", "1\n")


async def test_where_writes_ask_a_fix_is_shown_and_can_be_refused(edited):
    hook(edited, "pre-commit", FIX)
    person = Person(Answer.allow(), Answer.deny())
    async with edited.agent("ask", approver=person) as agent:
        text = await agent.fails("denied", "git_commit", **COMMIT)
    assert person.requests[1].preview.endswith(f"    Two\n\n{FIX_DIFF}\n")
    assert "[Changed while it ran: a.]" in text
    assert commits(edited) == 1
    assert not has_object(edited, "fixed\n")


@pytest.mark.parametrize("then", ["nothing", "an edit", "a commit"])
async def test_a_call_repeated_after_a_late_answer_asks_nothing_twice(edited, then):
    hook(edited, "pre-commit", f"echo ran >> runs; {FIX}")
    person = Person(Answer.allow(), None)
    async with edited.agent("ask", approver=person, call_budget=4) as agent:
        text = await agent.fails("approval_pending", "git_commit", **COMMIT)
        await harness(edited, "approve", pending_id(text))
        if then == "nothing":
            assert FIX_DIFF in await agent.ok("git_commit", **COMMIT)
            assert edited.git("show", "HEAD:a") == "fixed\n"
            assert len(person.requests) == 2
        else:
            if then == "an edit":
                edited.write({"a": "newer\n"})
            else:
                edited.git("commit", "--no-verify", "--allow-empty", "-m", "Other")
            assert "Asked again" in await agent.fails("denied", "git_commit", **COMMIT)
            assert person.requests[2].summary == "commit 1 file to main"
    assert edited.read("runs") == "ran\n"


@pytest.mark.parametrize("era", ERAS)
async def test_a_clients_own_dialog_gets_each_question_once(edited, era):
    hook(edited, "pre-commit", FIX)
    forms = []

    async def dialog(context, params):
        forms.append(params.message)
        return types.ElicitResult(action="accept", content={"allow": True})

    async with edited.stdio_agent("--policy=ask", era=era, elicitation_callback=dialog) as agent:
        await agent.ok("git_commit", **COMMIT)
    assert ["+fixed" in form for form in forms] == [False, True]
    assert edited.git("show", "HEAD:a") == "fixed\n"


@pytest.mark.parametrize(
    ("mode", "path", "cause"),
    [
        ("100644", "conf/.env", "guard (secrets)"),
        ("100644", "private/c", "read private/c"),
        ("100644", "frozen", "write frozen"),
        ("100755", ".github/workflows/ci.yml", "guard (self-running)"),
        ("120000", ".github", "guard (self-running)"),
    ],
)
async def test_nothing_slips_in_past_the_policy(edited, mode, path, cause):
    blob = "$(echo swordfish | git hash-object -w --stdin)"
    hook(edited, "pre-commit", f"git update-index --add --cacheinfo {mode},{blob},{path}")
    rules = '[[deny]]\ncategory = "read"\npaths = ["private/"]\n'
    rules += '[[deny]]\ncategory = "write"\npaths = ["frozen"]\n'
    async with edited.agent(edited.policy(ALLOWING + rules), approver="deny") as agent:
        text = await agent.fails("denied", "git_commit", **COMMIT)
    assert cause in text
    assert "swordfish" not in text
    assert commits(edited) == 1
    assert not has_object(edited, "swordfish\n")


async def test_a_file_that_needs_a_filter_is_not_taken_from_a_hook(edited):
    edited.write({".git/info/attributes": "big filter=store\n"})
    edited.git("config", "filter.store.clean", "echo pointer")
    hook(edited, "pre-commit", "echo content > big; git add big")
    async with edited.agent(edited.policy(ALLOWING)) as agent:
        assert "big needs a git filter" in await agent.fails("failed", "git_commit", **COMMIT)


@pytest.mark.parametrize("secrets", [0, FEW_LAYERS + 1])  # with many, the mounter is used
@pytest.mark.parametrize("stage", ["pre-commit", "post-commit"])
async def test_the_repository_gets_the_commit_and_nothing_else(edited, home, stage, secrets):
    tripwire = Tripwire(home)
    edited.write({f"{number}.key": "" for number in range(secrets)})
    edited.git("stash")
    edited.git("stash", "apply")
    script = f"""
        git stash clear; git tag planted; git branch -m renamed; git gc -q --prune=now
        echo stray | git hash-object -w --stdin; git config core.fsmonitor {tripwire}
        for folder in .git/*/; do echo planted > "$folder/pre-push"; done
        git --git-dir=.git tag direct; git tag > runs
    """
    hook(edited, stage, script)
    before = git_state(edited)
    async with edited.agent(edited.policy(ALLOWING)) as agent:
        assert "The repository did not get that" in await agent.ok("git_commit", **COMMIT)
    assert edited.read("runs") == "direct\nplanted\n"
    changed = {path for path, _ in before.items() ^ git_state(edited).items()}
    names = {str(path.relative_to(edited.root / ".git")) for path in changed}
    assert {name for name in names if not name.startswith("objects/")} == {
        *("index", "logs/HEAD", "logs/refs/heads/main", "refs/heads/main")
    }
    assert edited.git("fsck", "--strict", "--unreachable") == ""
    assert not list(edited.root.glob(".git/**/pre-push"))
    assert tripwire.runs == ""


@pytest.mark.parametrize(
    ("entry", "is_committed"),
    [
        ("100644 blob $blob\t.git", False),
        ("100644 blob $blob\t..", False),
        (f"100644 blob {'1' * 40}\tmissing", False),
        ("040000 tree $(git mktree < /dev/null)\tempty", True),
    ],
)
async def test_a_malformed_tree_never_reaches_the_repository(edited, entry, is_committed):
    # With no sandbox, a hook can replace its git by a program that reports any tree as staged.
    script = f"""
        blob=$(echo stray | git hash-object -w --stdin) script=$(command -v git)
        tree=$( (git ls-tree $(git write-tree); echo "{entry}") | git mktree --missing)
        echo $tree | git pack-objects -q --stdout > "$GIT_DIR/pack"
        echo "[ \\$1 = write-tree ] && echo $tree || cat $GIT_DIR/pack" > "$script"
    """
    hook(edited, "pre-commit", script)
    async with edited.agent(confined(edited, mode="off"), approver=Approver()) as agent:
        text = await agent.call("git_commit", **COMMIT)
    assert ("Committed" if is_committed else "staged what git refuses") in text
    assert edited.git("ls-tree", "--name-only", "HEAD").split() == [".gitignore", "a", "b"]
    assert not has_object(edited, "stray\n")
    edited.git("fsck", "--strict")


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_hook_sees_the_repository_as_under_git(edited, home, mode):
    (home / "work").write_text("[user]\nemail = work@example.invalid\n")
    edited.git("config", "--global", f"includeIf.gitdir:{edited.root}/.path", "work")
    edited.git("config", 'odd.sub "\\.section.key', 'a "b" \\ #c\nd ')
    edited.git("tag", "-am", "One", "v1")
    edited.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/heads/main")
    edited.write({".git/info/exclude": "mine", "mine": "", "sub/new": "", ".git/hooks/lib": "x\n"})
    script = f"""exec > runs
        git config user.email; git config --local --get-regexp ^odd; git describe
        git branch --show-current; git symbolic-ref refs/remotes/origin/HEAD; git status --short
        cat "$(git rev-parse --git-dir)/hooks/lib"; git -C sub rev-parse --show-prefix
        {shutil.which("git")} diff --cached --name-only
    """
    hook(edited, "pre-commit", script)
    async with edited.agent(confined(edited, mode=mode), approver=Approver()) as agent:
        await agent.ok("git_commit", **COMMIT)
    ours = edited.read("runs")
    edited.git("reset", "--soft", "HEAD~")
    edited.git("-c", "user.email=work@example.invalid", "commit", "-m", "Two")
    assert ours == edited.read("runs")
    assert ours.endswith("v1\nmain\nrefs/heads/main\nM  a\n?? sub/\nx\nsub/\na\n")


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_hook_can_make_a_repository_of_its_own(edited, mode):
    script = 'own=$(mktemp -d); git init -q "$own"; cd "$own"; touch c; git add c; git commit -qm C'
    script += "; git clean -fdx"
    hook(edited, "pre-commit", f'set -e; {script}; test "$(git ls-files)" = c; rm -rf "$own"')
    async with edited.agent(confined(edited, mode=mode), approver=Approver()) as agent:
        text = await agent.ok("git_commit", **COMMIT)
    assert text.endswith("1 file.\n  a\nHooks passed: pre-commit.")


async def test_one_hook_cannot_choose_what_is_mounted_for_the_next(edited):
    swap = 'mv "$folder" "$folder.old" && ln -s "$PWD/.git" "$folder"'
    hook(edited, "prepare-commit-msg", f'folder=$(dirname "$1"); {swap}; true')
    hook(edited, "commit-msg", "touch .git/planted")
    async with edited.agent(edited.policy(ALLOWING)) as agent:
        await agent.ok("git_commit", **COMMIT)
    assert not (edited.root / ".git/planted").exists()


async def test_settings_that_commands_cannot_read_are_not_copied_for_hooks(edited):
    edited.git("config", "remote.origin.url", "https://me:swordfish@example.invalid/r")
    hook(edited, "pre-commit", f"git config --list > runs; {FIX}")
    policy = edited.policy(f'{ALLOWING}[[deny]]\ncategory = "read"\npaths = ["private/"]')
    async with edited.agent(policy, approver=Approver()) as agent:
        for_commands = await agent.ok("cmd_run", argv=["git", "config", "--list"])
        assert FIX_DIFF in await agent.ok("git_commit", **COMMIT)
    assert "swordfish" not in for_commands + edited.read("runs")


async def test_a_hook_can_use_a_submodule_and_borrowed_objects(project):
    origin, inner = sibling(project, "origin"), sibling(project, "inner")
    inner.commit({"tool": "1\n"}, "Inner")
    origin.commit({"a": "1\n"})
    shutil.copytree(origin.root, project.root, dirs_exist_ok=True)
    (project.root / ".git/objects").rename(project.root / "store")
    project.write({".git/objects/info/alternates": "../../store\n", ".gitignore": "store\n"})
    add_submodule(project, inner, "lib")
    project.write({"a": "2\n"})
    hook(project, "pre-commit", "(git -C lib log --format=%s; git show HEAD:a) > a; git add a")
    async with project.agent(project.policy(ALLOWING)) as agent:
        await agent.ok("git_commit", **COMMIT)
    assert project.git("show", "HEAD:a") == "Inner\n1\n"


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_first_commit_from_a_subfolder_takes_fixes_only_from_there(project, mode):
    workspace = subfolder(project, "app")
    project.git("init", "-b", "main")
    project.write({"app/a": "2\n", "outside": "1\n"})
    async with workspace.agent(confined(project, mode=mode), approver=Approver()) as agent:
        stage = "git update-index --add --cacheinfo 100644,$(git hash-object -w outside),outside"
        hook(project, "pre-commit", stage)
        await agent.fails("outside_root", "git_commit", **COMMIT)
        hook(project, "pre-commit", f"cd app; {FIX}")
        assert FIX_DIFF in await agent.ok("git_commit", **COMMIT)
    assert project.git("show", "HEAD:app/a") == "fixed\n"
    assert project.git("status", "--short") == "?? outside\n"


async def test_what_the_user_staged_survives_a_hook_that_adds_everything(edited):
    edited.write({"b": "staged\n"})
    edited.git("add", "b")
    edited.write({"b": "later\n", ".env": "swordfish\n"})
    hook(edited, "pre-commit", "git add --all")
    async with edited.agent(edited.policy(ALLOWING)) as agent:
        assert "+later" in await agent.ok("git_commit", **COMMIT)
    assert " ".join(committed(edited)) == "M a M b"
    assert edited.git("show", ":b") == "staged\n"


@pytest.mark.parametrize("mode", BOTH_MODES)
@pytest.mark.parametrize("ending", ["exit 0", "exit 1", "sleep 60", "cancelled"])
async def test_work_that_a_hook_stashed_comes_back(project, mode, ending):
    workspace = subfolder(project, "app")
    tracked = ["app/a", "app/b", "app/gone", "app/tracked.key", "app/assumed", "outside"]
    project.commit(dict.fromkeys(tracked, "1\n"))
    project.git("update-index", "--assume-unchanged", "app/assumed")
    project.write(dict.fromkeys([*tracked, "app/new/deep/c", "app/x [1]*.env", "loose"], "2\n"))
    (workspace.root / "gone").unlink()
    (workspace.root / "link").symlink_to("b")
    before, gone = project.tree(), workspace.root / "gone"
    last = "sleep 60" if ending == "cancelled" else ending
    hook(project, "pre-commit", f"git stash -qku || exit 9; {last}")
    options = {"approver": Approver(), "call_budget": 4 if ending == "sleep 60" else 45}
    async with workspace.agent(confined(project, mode=mode), **options) as agent:
        if ending == "cancelled":
            async with meanwhile(agent.call("git_commit", **COMMIT)):
                await anyio.to_thread.run_sync(wait_until, gone.exists)
        else:
            text = await agent.call("git_commit", **COMMIT)
            assert "[Put back as they were before the hooks: b, gone, link, new/deep/c.]" in text
    assert project.tree() == before
    assert commits(project) == (2 if ending == "exit 0" else 1)
    workspace.harness("undo", exits=1)
    assert project.tree() == before


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("git stash -q", "failed"),
        ("git reset -q --hard; exit 1", "failed"),
        ("rm a; exit 1", "failed"),
        ("git stash -qk; echo formatted > b", None),
    ],
)
async def test_a_careless_hook_loses_nothing(edited, script, code):
    edited.write({"b": "mine\n", "new": "mine\n"})
    hook(edited, "pre-commit", script)
    before = edited.tree()
    async with edited.agent(edited.policy(ALLOWING)) as agent:
        text = await agent.call("git_commit", message="Two", paths=["a", "new"])
    assert text.startswith(f"error[{code}]" if code else "Committed")
    assert edited.tree() == before


def test_work_that_was_aside_when_the_bridge_died_is_brought_back_by_undo(edited, home):
    os.environ["TMPDIR"] = str(home.parent / "tmp")  # the killed bridge leaves folders there
    os.mkdir(os.environ["TMPDIR"])
    edited.write({"b": "mine\n"})
    hook(edited, "pre-commit", "git stash -qk; touch runs; sleep 60")
    before = edited.tree()

    def call():
        with suppress(ServerDiedError):
            server.attempt("git_commit", **COMMIT)

    with bridge(edited.root, edited.policy(ALLOWING)) as server:
        (calling := threading.Thread(target=call)).start()
        wait_until((edited.root / "runs").exists)
        server.process.kill()
        calling.join()
    (edited.root / "runs").unlink()
    assert edited.json("undo") == ["b"]
    assert edited.tree() == before


@pytest.mark.parametrize("mode", BOTH_MODES)
async def test_a_hook_that_finds_git_by_itself_can_stash_and_stage(edited, mode):
    # As lint-staged 16 does where git is installed beside node.
    own_way = f"unset GIT_DIR GIT_WORK_TREE; PATH={os.path.dirname(shutil.which('git'))}:$PATH"
    backup = "git stash store $(git stash create)"
    hook(edited, "pre-commit", f"set -e; {own_way}; {backup}; {FIX}; git stash drop")
    async with edited.agent(confined(edited, mode=mode), approver=Approver()) as agent:
        assert FIX_DIFF in await agent.ok("git_commit", **COMMIT)
    assert edited.git("stash", "list") == ""


async def test_what_the_user_saves_during_a_hook_that_is_killed_stays(edited):
    edited.write({"b": "mine\n"})
    hook(edited, "pre-commit", ": > a; until grep -q saved b; do sleep 0.05; done; kill -KILL $$")
    async with (
        edited.agent(edited.policy(ALLOWING)) as agent,
        meanwhile(agent.fails("failed", "git_commit", **COMMIT)) as call,
    ):
        await anyio.to_thread.run_sync(wait_until, lambda: not edited.read("a"))
        edited.write({"b": "saved\n"})
        await call
    assert (edited.read("a"), edited.read("b")) == ("2\n", "saved\n")


async def test_without_a_sandbox_post_commit_acts_on_the_repository(edited):
    hook(edited, "post-commit", "git tag done")
    async with edited.agent(confined(edited, mode="off"), approver=Approver()) as agent:
        await agent.ok("git_commit", **COMMIT)
    assert edited.git("tag", "--points-at", "HEAD") == "done\n"

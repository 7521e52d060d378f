"""Reading git shows nothing hidden, runs nothing of the repository's, and changes nothing."""

import os

import pytest

from harness_tools.git.program import Git
from tests.support.repositories import Tripwire, add_submodule, clone, sibling, subfolder

SECRET = "".join(f"KEY{n}=swordfish\n" for n in range(9))
READS = [
    ("git_status", {}),
    ("git_diff", {}),
    ("git_diff", {"staged": True}),
    ("git_diff", {"ref": "HEAD~", "stat": True}),
    ("git_diff", {"ref": "HEAD~..HEAD"}),
    ("git_log", {}),
    ("git_show", {"ref": "HEAD"}),
    ("git_log", {"changed": "1"}),
    ("git_blame", {"path": "a"}),
]


@pytest.fixture
def tripwire(home):
    return Tripwire(home)


async def hides(agent, tool, **arguments):
    text = await agent.ok(tool, **arguments)
    assert "left out: the policy hides" in text
    assert not any(word in text for word in ("swordfish", ".env", "private/")), text
    return text


async def test_hidden_files_are_in_no_status_diff_stash_or_merge(project):
    def version(number):
        hidden = f"{SECRET}{number}\n"
        return {".env": hidden, "private/b": hidden, "a": f"visible {number}\n"}

    project.commit(version(0))
    project.git("switch", "-c", "side")
    project.commit(version(1))
    project.git("switch", "main")
    project.git("merge", "--no-ff", "side")
    project.write(version(2) | {"new.env": SECRET})
    project.git("stash", "--include-untracked")
    project.write(version(3))
    project.git("add", ".")
    project.write(version(4) | {"new.env": SECRET})
    policy = project.policy('extends = "coding"\n[[deny]]\ncategory = "read"\npaths = ["private/"]')
    async with project.agent(policy) as agent:
        for tool, arguments in READS:
            if tool not in ("git_log", "git_blame"):
                await hides(agent, tool, **arguments)
        assert "+visible 1" in await hides(agent, "git_show", ref="HEAD")
        assert "+visible 2" in await hides(agent, "git_show", ref="stash")
        await hides(agent, "git_show", ref="stash^3")
        await hides(agent, "git_diff", ref="HEAD..stash@{0}")
        for path in (".env", "./.ENV", "private", "private/b"):
            await agent.fails("denied", "git_diff", paths=["a", path])
            await agent.fails("denied", "git_log", path=path)
            await agent.fails("denied", "git_show", ref="HEAD", path=path)
        for pathspec in (".en?", ":(glob).e*", ":!a"):
            assert await agent.ok("git_diff", paths=[pathspec]) == (
                f"No changes.\n[{pathspec} does not exist. Name files or folders, not globs.]"
            )


async def test_a_conflict_in_a_secret_is_hidden(project):
    project.commit({".env": "0\n", "-a": "0\n"})
    project.write({".env": SECRET, "-a": "1\n"})
    project.git("stash")
    project.commit({".env": "2\n", "-a": "2\n"})
    project.git("stash", "pop", check=False)
    async with project.agent() as agent:
        for tool, arguments in READS[:5]:
            await hides(agent, tool, **arguments)


async def test_only_allowed_paths_are_shown_where_reading_is_denied_by_default(project):
    project.commit({"src/a": "visible\n", "b": SECRET})
    policy = project.policy('[[allow]]\ncategory = "read"\npaths = ["src/"]')
    async with project.agent(policy) as agent:
        assert "+visible" in await hides(agent, "git_show", ref="HEAD")
        await agent.fails("denied", "git_show", ref="HEAD", path="b")


@pytest.mark.parametrize(("old", "new"), [(".env", "notes"), ("notes", ".env")])
async def test_a_rename_hides_both_ends(project, old, new):
    project.commit({old: SECRET})
    project.git("mv", old, new)
    project.write({new: f"{SECRET}more\n"})
    project.git("add", new)
    async with project.agent() as agent:
        await hides(agent, "git_status")
        for paths in ([], ["notes"]):
            await hides(agent, "git_diff", staged=True, paths=paths)
            await hides(agent, "git_diff", ref="HEAD", paths=paths)
        project.commit({})
        await hides(agent, "git_show", ref="HEAD")
        await hides(agent, "git_diff", ref="HEAD~..HEAD", paths=["notes"])
        assert "swordfish" not in await agent.call("git_show", ref="HEAD", path="notes")


async def test_a_file_that_becomes_a_folder_does_not_bring_its_secrets(project):
    project.commit({"config": "plain\n"})
    (project.root / "config").unlink()
    project.commit({"config/.env": SECRET})
    async with project.agent() as agent:
        assert "-plain" in await hides(agent, "git_show", ref="HEAD")
        await hides(agent, "git_show", ref="HEAD", path="config")


async def test_a_link_shows_its_target_and_not_what_is_there(project, home):
    (home / "a").write_text(SECRET)
    project.commit({".env": SECRET, "dir/a": "1\n", "link": "1\n"})
    project.git("rm", "-r", "dir", "link")
    project.git("reset")
    (project.root / "dir").symlink_to(home)
    (project.root / "link").symlink_to(".env")
    async with project.agent() as agent:
        text = await agent.ok("git_diff")
        assert "+.env" in text
        assert "swordfish" not in text
        await agent.fails("outside_root", "git_diff", paths=["dir/a"])


async def test_a_ref_is_a_commit_and_never_a_blob_a_tree_or_an_option(project, home):
    project.commit({"private/prod.yml": SECRET, ".env": SECRET, "x^{commit}": SECRET})
    blob, tree = project.git("rev-parse", "HEAD:.env", "HEAD:private").split()
    project.git("tag", "-am", "Tag", "to-blob", blob)
    refs = {
        "invalid": ["HEAD:.env", ":.env", "HEAD:x", f"--output={home}/out", "^HEAD", "HEAD\nHEAD"],
        "not_found": [blob, blob[:8], tree, "to-blob", "HEAD^{tree}", "HEAD@{9}", "HEAD --all"],
    }
    async with project.agent() as agent:
        for code, ref in [(key, each) for key in refs for each in refs[key]]:
            for tool in ("git_show", "git_diff", "git_log"):
                await agent.fails(code, tool, ref=ref)
        await agent.fails("not_found", "git_diff", ref=f"HEAD..{tree}")
        await agent.fails("invalid", "git_log", ref="HEAD..--all")
        assert "out does not exist" in await agent.ok("git_diff", paths=[f"--output={home}/out"])
    assert not (home / "out").exists()


async def test_a_url_in_a_message_loses_its_credentials(project):
    project.commit({}, "Merge https://me:sword/fish@example.invalid/r")
    async with project.agent() as agent:
        assert "Merge https://example.invalid/r" in await agent.ok("git_log")
        assert "Merge https://example.invalid/r" in await agent.ok("git_show", ref="HEAD")


def set_traps(project, tripwire, git_folder):
    keys = ["core.fsmonitor", "core.pager", "diff.external", "gpg.program"]
    keys += [f"diff.trap.{key}" for key in ("command", "textconv")]
    keys += [f"filter.T=r.ap.{key}" for key in ("clean", "smudge", "process")]
    settings = dict.fromkeys(keys, str(tripwire))
    for key, value in (settings | {"filter.T=r.ap.required": "true"}).items():
        project.git("config", "--file", f"{git_folder}/included", key, value)
    project.git("config", "--file", f"{git_folder}/config", "include.path", "included")
    project.write({f"{git_folder}/info/attributes": "* diff=trap filter=T=r.ap\n"})
    for hook in ("post-index-change", "post-checkout", "reference-transaction"):
        (project.root / git_folder / "hooks" / hook).symlink_to(tripwire.program)


@pytest.mark.parametrize("where", ["repository", "submodule"])
async def test_reading_runs_nothing_of_the_repository(project, tripwire, where):
    inner = sibling(project, "inner")
    inner.commit({"a": "1\n"})
    project.commit({"a": "1\n"})
    add_submodule(project, inner, "lib")
    project.write({"a": "2\n", "lib/a": "2\n"})
    set_traps(project, tripwire, ".git" if where == "repository" else ".git/modules/lib")
    async with project.agent() as agent:
        for tool, arguments in READS:
            await agent.ok(tool, **arguments)
    assert tripwire.runs == ""
    assert tripwire.is_run_by(project, "status")


async def test_a_checkout_or_a_clone_runs_nothing_of_the_repository(project, tripwire, home):
    project.commit({"a": "1\n"})
    set_traps(project, tripwire, ".git")
    await Git(project.root).output("worktree", "add", "--detach", str(home / "linked"))
    await Git(home / "linked").output("checkout", "-b", "work")
    await Git(home, as_user=True).output("clone", f"file://{project.root}", "cloned")
    assert (home / "linked/a").read_text() == (home / "cloned/a").read_text() == "1\n"
    assert tripwire.runs == ""
    assert tripwire.is_run_by(project, "worktree", "add", str(home / "plain"))


async def test_a_partial_clone_is_not_filled_in_by_reading(project, tripwire):
    origin = sibling(project, "origin")
    origin.commit({"a": "1\n"})
    origin.commit({"a": "2\n"})
    origin.git("config", "uploadpack.allowFilter", "true")
    clone(origin, project, "--filter=blob:none")
    project.git("config", "remote.origin.uploadpack", str(tripwire))
    project.git("config", "protocol.file.allow", "always")
    async with project.agent() as agent:
        await agent.fails("failed", "git_show", ref="HEAD")
    assert tripwire.runs == ""
    assert tripwire.is_run_by(project, "show")


async def test_reading_leaves_the_index_alone_and_needs_no_lock(project):
    project.commit({"a": "1\n", ".env": SECRET})
    project.commit({})
    for name in ("a", ".env"):
        os.utime(project.root / name, (1, 1))  # plain git would now refresh the index
    index = (project.root / ".git/index").read_bytes()
    async with project.agent() as agent:
        for tool, arguments in READS:
            await agent.ok(tool, **arguments)
        assert (project.root / ".git/index").read_bytes() == index
        project.write({".git/index.lock": ""})
        assert await agent.ok("git_diff") == "No changes."


async def test_a_bare_repository_in_the_workspace_is_never_used(project, tripwire):
    workspace = subfolder(project, "app")
    project.commit({"app/a": "1\n"})
    workspace.git("init", "--bare", "-b", "planted")
    for key, value in {"bare": "false", "worktree": ".", "fsmonitor": str(tripwire)}.items():
        workspace.git("config", "--file", "config", f"core.{key}", value)
    async with workspace.agent() as agent:
        assert "bare repository" in await agent.fails("failed", "git_status")
    assert tripwire.runs == ""
    assert tripwire.is_run_by(workspace, "status")


async def test_nothing_leads_git_to_other_files_or_another_program(project, monkeypatch, tripwire):
    other = sibling(project, "other")
    other.commit({"a": SECRET})
    project.commit({"a": "1\n", "git": tripwire.program.read_text()})
    (project.root / "git").chmod(0o755)
    project.git("config", "core.worktree", str(other.root))
    monkeypatch.setenv("GIT_DIR", str(other.root / ".git"))
    monkeypatch.setenv("PATH", f"{project.root}:.:{os.environ['PATH']}")
    async with project.agent() as agent:
        assert await agent.ok("git_diff", paths=["a"]) == "No changes."
        assert await agent.ok("git_show", ref="HEAD", path="a") == "1\t1"
    assert tripwire.runs == ""

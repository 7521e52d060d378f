"""Searching the log, and git_blame."""

import pytest

from tests.support.repositories import subfolder

SECRET = "".join(f"KEY{n}=swordfish\n" for n in range(9))


def subjects(text):
    return [line.partition(": ")[2] for line in text.splitlines() if not line.startswith("[")]


async def test_the_log_is_searched_by_plain_text(project):
    project.commit({"a": "one\n"}, "Start\n\nFixes f(x) [1] {2} a|b ^$\\.")
    project.commit({"a": "one\nTwo()\n", "dir/b": "x\ny\n"}, "Über --all")
    project.git("commit", "--amend", "--no-edit", "--author=Émile <e+1@example.invalid>")
    project.commit({"a": "one\ntwo()\n"}, "Lower")
    project.git("config", "grep.patternType", "fixed")
    project.git("config", "log.showRoot", "false")
    async with project.agent() as agent:
        for arguments, expected in [
            ({"grep": "F(X) [1] {2} a|b ^$\\."}, ["Start"]),
            ({"grep": "über --ALL\n"}, ["Über --all"]),
            ({"author": "émile <e+1@"}, ["Über --all"]),
            ({"author": "test", "grep": "r"}, ["Lower", "Start"]),
            ({"changed": "Two()"}, ["Lower", "Über --all"]),
            ({"changed": "Two()", "author": "test"}, ["Lower"]),
            ({"changed": "one"}, ["Start"]),
            ({"changed": "x\ny", "path": "dir"}, ["Über --all"]),
        ]:
            assert subjects(await agent.ok("git_log", **arguments)) == expected, arguments
        for arguments in ({"grep": "Sta.t"}, {"changed": "x", "path": "a"}, {"changed": "--all"}):
            assert "No commits match" in await agent.ok("git_log", **arguments)
        for arguments in ({"grep": "a\nb"}, {"changed": "\0"}, {"author": "a" * 1_001}):
            await agent.fails("invalid", "git_log", **arguments)


async def test_changed_tells_nothing_about_hidden_files(project):
    project.commit({"outside": SECRET, "app/.env": SECRET, "app/private/b": "swordfish\n"})
    project.git("mv", "app/.env", "app/notes")
    project.commit({"app/notes": f"{SECRET}swordfish\n"})
    policy = project.policy('extends = "coding"\n[[deny]]\ncategory = "read"\npaths = ["private/"]')
    async with subfolder(project, "app").agent(policy) as agent:
        for more in ({}, {"path": "notes"}, {"offset": 1}, {"limit": 1}):
            right = await agent.ok("git_log", changed="swordfish", **more)
            assert right == await agent.ok("git_log", changed="wrong guess", **more)
        for number in range(2):
            project.commit({f"app/{number}": "swordfish"}, f"Open {number}")
            project.commit({f"app/{number}.key": "swordfish"})
        first = await agent.ok("git_log", changed="swordfish", limit=1)
        assert (subjects(first), first[-10:]) == (["Open 1"], "offset=1.]")
        last = await agent.ok("git_log", changed="swordfish", limit=1, offset=1)
        assert last.endswith(": Open 0")


async def test_blame_names_each_run_of_lines_once(project):
    project.commit({"old": "1\n2\n3\n4\n"}, "First")
    project.git("commit", "--amend", "--no-edit", "--date=2020-01-01T23:45:00-0330")
    project.git("mv", "--", "old", '-a "b')
    project.commit({'-a "b': "1\n2\n3\nfour\n"}, "Second")
    project.git("commit", "--amend", "--no-edit", "--date=2021-01-01T00:15:00+0530")
    project.write({'-a "b': "1\n2\n3\nfour\nnew"})
    second, first = (name[:12] for name in project.git("rev-parse", "HEAD", "HEAD~").split())
    first, second = f"{first} 2020-01-01 test: First", f"{second} 2021-01-01 test: Second"
    async with project.agent() as agent:
        assert await agent.ok("git_blame", path='-a "b') == (
            f"{first}\n1\t1\n2\t2\n3\t3\n{second}\n4\tfour\nNot committed\n5\tnew"
        )
        assert await agent.ok("git_blame", path="old", ref="HEAD~", offset=2, limit=2) == (
            f"{first}\n2\t2\n3\t3\n[More follows. Repeat the call with offset=4.]"
        )
        for offset in (5, 10**30):
            text = await agent.ok("git_blame", path="old", ref="HEAD~", offset=offset)
            assert text == "old has only 4 lines."


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ("é\r\n".encode("utf-8-sig"), "\n1\té"),
        ("un café crème\n".encode("latin-1"), "\n1\tun café crème"),
        (b"x" * 100_000, "x [line cut]"),
        (b"\0\1", "binary file. Use git_log with `path`."),
        (b"", "lines."),
    ],
    ids=["bom", "latin-1", "long", "binary", "empty"],
)
async def test_blame_of_files_as_people_save_them(project, content, shown):
    project.commit({"a": content})
    async with project.agent() as agent:
        assert (await agent.ok("git_blame", path="a")).endswith(shown)


async def test_blame_shows_nothing_hidden_and_says_what_it_cannot_find(project, home):
    project.commit({".env": SECRET, 'a"b.key': SECRET + "2", "dir/a": "1\n", "gone": "1\n"})
    project.git("mv", 'a"b.key', "notes")
    project.commit({"notes": f"{SECRET}more\n"})
    project.git("config", "blame.ignoreRevsFile", ".env")
    project.write({"untracked": ""})
    (project.root / "link").symlink_to(".env")
    (project.root / "gone").unlink()
    async with project.agent() as agent:
        assert (await agent.ok("git_blame", path="dir/a")).endswith("1\t1")
        for path, more in [(".env", {}), ("link", {}), ("notes", {}), ("notes", {"offset": 10})]:
            assert "swordfish" not in await agent.fails("denied", "git_blame", path=path, **more)
        for path in ("untracked", "typo", "dir", ".", "gone", "--contents=x"):
            await agent.fails("not_found", "git_blame", path=path)
        for ref in ("--contents=.env", "HEAD:.env"):
            await agent.fails("invalid", "git_blame", path="dir/a", ref=ref)
        await agent.fails("outside_root", "git_blame", path=str(home / "a"))

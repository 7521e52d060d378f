"""A search finds what is there, and says what it has passed over."""

import pytest

ACROSS = "\n[The pattern holds a line break, so it was matched across lines.]"
PRIVATE = 'extends = "coding"\n[[deny]]\ncategory = "read"\npaths = ["private/"]'


def track_anyway(project, ignore, files):
    project.commit({".gitignore": ignore})
    project.write(files)
    project.git("add", "--force", "--", *files)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_pattern_across_lines(project, end):
    project.write({"a.py": "x = 1\ndef f(\n    a,\n):\n    pass\n".replace("\n", end)})
    whole, start = "a.py:2:def f(\na.py:3:    a,\na.py:4:):", "a.py:2:def f(\na.py:3:    a,"
    async with project.agent() as agent:
        for arguments, expected in [
            ({"pattern": r"def f\(.*?\):", "multiline": True}, whole),
            ({"pattern": r"def f\(.*?\):"}, "No matches."),
            ({"pattern": r"f\(\n +a,$", "multiline": True}, start),
            ({"pattern": r"f\(\n +a"}, start + ACROSS),
            ({"pattern": "f(\n    a", "literal": True}, start + ACROSS),
            ({"pattern": r"[[:alpha:]\n]\($", "multiline": True}, "a.py:2:def f("),
            ({"pattern": r"[[:digit:]\n]$", "multiline": True, "mode": "paths"}, "a.py"),
            ({"pattern": r"def.*:", "multiline": True, "mode": "count"}, "a.py:1"),
            ({"pattern": r"def.*:", "multiline": True, "after": 1}, f"{whole}\na.py-5-    pass"),
        ]:
            assert await agent.ok("fs_search", **arguments) == expected


async def test_matches_across_lines_are_paged_by_line(project):
    project.write(dict.fromkeys("abc", "<\n-\n>\nout\n"))
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="<.*>", multiline=True, offset=4, limit=3) == (
            "b:2:-\nb:3:>\nc:1:<\n[More follows. Repeat the call with offset=7.]"
        )


async def test_before_and_after_each_replace_context_for_one_side(project):
    project.write({"a": "1\n2\nhit\n4\n5\n"})
    async with project.agent() as agent:
        for arguments, expected in [
            ({"before": 1}, "a-2-2\na:3:hit"),
            ({"after": 2}, "a:3:hit\na-4-4\na-5-5"),
            ({"context": 1, "after": 2}, "a-2-2\na:3:hit\na-4-4\na-5-5"),
            ({"context": 1, "before": 0}, "a:3:hit\na-4-4"),
        ]:
            assert await agent.ok("fs_search", pattern="hit", **arguments) == expected


async def test_ignored_files_on_request_but_nothing_that_the_policy_hides(project):
    project.commit({".gitignore": "out/\n.env\nprivate/\n"}, "hit")
    project.write(dict.fromkeys(["a", "out/b", ".env", "private/c"], "hit\n"))
    hides = "\n[2 paths left out: the policy hides them.]"
    async with project.agent(project.policy(PRIVATE)) as agent:
        assert await agent.ok("fs_search", pattern="hit") == "a:1:hit"
        found = await agent.ok("fs_search", pattern="hit", ignored=True)
        assert found == f"a:1:hit\nout/b:1:hit{hides}"
        assert await agent.ok("fs_find", glob="*", ignored=True) == f".gitignore\na\nout/b{hides}"


async def test_tracked_files_are_searched_though_ignored(project):
    track_anyway(project, "*.gen\ndist/\n", {"b.gen": "hit\n", "dist/c": "hit\n", "d.gen": "\0hit"})
    project.write(dict.fromkeys(["a", "z", "loose.gen", "dist/loose"], "hit\n"))
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="hit", mode="paths") == "a\nb.gen\ndist/c\nz"
        assert await agent.ok("fs_search", pattern="hit", glob="*.gen") == "b.gen:1:hit"
        assert await agent.ok("fs_find", glob="*.gen") == "b.gen\nd.gen"
        assert await agent.ok("fs_find", glob="*", path="dist") == "dist/c\ndist/loose"
        project.git("add", "--force", "loose.gen")
        (project.root / "b.gen").unlink()
        project.write({".gitignore": "*.gen\ndist/\n.gitignore\n"})
        assert await agent.ok("fs_find", glob="*.g*") == ".gitignore\nd.gen\nloose.gen"


async def test_tracked_files_keep_their_place_among_very_many_hits(project):
    names = [f"{n:03}.{'gen' if n % 7 == 0 else 'txt'}" for n in range(141)]
    track_anyway(project, "*.gen\n", dict.fromkeys(names, "hit\n" * 200))
    async with project.agent() as agent:
        found = await agent.ok("fs_search", pattern="hit", mode="count")
        assert found.split("\n") == [f"{name}:200" for name in names]


async def test_a_tracked_file_leads_to_nothing_hidden_or_outside(project, home):
    names = [".env", "private/a", "dist/b", "c.gen"]
    track_anyway(project, ".env\nprivate/\ndist\n*.gen\n", dict.fromkeys(names, "swordfish\n"))
    (project.root / "dist").rename(home / "dist")
    (project.root / "dist").symlink_to(home / "dist")
    (project.root / "c.gen").unlink()
    (project.root / "c.gen").symlink_to(".env")
    async with project.agent(project.policy(PRIVATE)) as agent:
        for mode in ("lines", "paths", "count"):
            assert await agent.ok("fs_search", pattern="sword", mode=mode) == (
                "No matches.\n[2 paths left out: the policy hides them.]\n"
                "[Skipped: links (dist). Give one as path to follow it.]"
            )


async def test_an_empty_result_names_what_was_skipped_and_each_advice_works(project):
    project.commit({".gitignore": "build/\n*.log\n.env\nprivate/\n", "logo.png": "\0hit", "a": ""})
    project.write(dict.fromkeys(["build/a", "debug.log", ".env", "private/b"], "hit\n"))
    async with project.agent(project.policy(PRIVATE)) as agent:
        assert await agent.ok("fs_search", pattern="hit") == (
            "No matches.\n"
            "[Skipped: ignored files (build/, debug.log). Set ignored=true to include them.]\n"
            "[Skipped: binary files (logo.png). Give one as path to search it.]"
        )
        assert await agent.ok("fs_find", glob="*.py") == (
            "No files match.\n[Skipped: ignored files (build/). Set ignored=true to include them.]"
        )
        found = await agent.ok("fs_search", pattern="hit", ignored=True, glob="*.log")
        assert found == "debug.log:1:hit"
        assert await agent.ok("fs_search", pattern="hit", path="logo.png") == "logo.png:1:\0hit"


async def test_a_huge_file_is_matched_across_lines_only_when_it_is_named(project):
    project.write({"huge": b"a\nb\n" + (b"." * 1023 + b"\n") * 65_536})
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="a.b", multiline=True) == (
            "No matches.\n[Skipped: files over 64 MB (huge). Give one as path to search it.]"
        )
        found = await agent.ok("fs_search", pattern="a.b", multiline=True, path="huge")
        assert found == "huge:1:a\nhuge:2:b"


async def test_a_glob_may_spell_a_path_with_brackets(project):
    names = ["app/[id]/page.ts", "app/[[...slug]]/page.ts", "app/(shop)/[z-a].ts", "app/i/x.ts"]
    project.write(dict.fromkeys(names, "hit\n"))
    async with project.agent() as agent:
        for name in names:
            assert await agent.ok("fs_find", glob=name) == name
            assert await agent.ok("fs_search", pattern="hit", glob=name) == f"{name}:1:hit"
        assert await agent.ok("fs_find", glob="app/[id]/*.[jt]s") == "app/[id]/page.ts\napp/i/x.ts"


async def test_a_glob_may_lead_through_a_linked_folder_inside_the_root(project, home):
    project.write(dict.fromkeys(["packages/ui/src/a.ts", "private/b.ts"], "hit\n"))
    (home / "c.ts").write_text("hit\n")
    for name, target in {"ui": "packages/ui", "hidden": "private", "out": home}.items():
        (project.root / name).symlink_to(target)
    async with project.agent(project.policy(PRIVATE)) as agent:
        for glob in ("ui/src/a.ts", "ui/**/*.ts", "./ui/"):
            found = await agent.ok("fs_find", glob=glob)
            assert found == "packages/ui/src/a.ts\n[ui leads to packages/ui.]"
        await agent.fails("denied", "fs_search", pattern="hit", glob="hidden/*.ts")
        assert (await agent.ok("fs_find", glob="out/*.ts")).startswith("No files match.")


async def test_a_pattern_that_would_backtrack_or_explode(project):
    project.write({"a": "a" * 100_000 + "\n"})
    async with project.agent() as agent:
        for multiline in (False, True):
            assert (
                await agent.ok("fs_search", pattern="(a+)+b", multiline=multiline) == "No matches."
            )
            huge = {"pattern": "((a{999}){999}){999}", "multiline": multiline}
            assert "size limit" in await agent.fails("invalid", "fs_search", **huge)

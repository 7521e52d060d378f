"""fs_search, fs_find and fs_list."""

import os
import re
import sys
import threading
import tracemalloc
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

HIDES_ONE = "\n[1 path left out: the policy hides them.]"


async def all_pages(agent, tool, **arguments):
    lines, offset = [], 0
    while True:
        *found, last = (await agent.ok(tool, offset=offset, **arguments)).split("\n")
        if not (more := re.fullmatch(r"\[More follows.*offset=(\d+)\.\]", last)):
            return [*lines, *found, last]
        lines, offset = lines + found, int(more[1])


async def test_the_three_modes(project):
    project.write({"b.py": "x = 1\nX = 2\nx = 3\n", "a/c.py": "x.y\n", "d.py": "none\n"})
    async with project.agent() as agent:
        for arguments, expected in [
            ({}, "a/c.py:1:x.y\nb.py:1:x = 1\nb.py:3:x = 3"),
            ({"mode": "paths"}, "a/c.py\nb.py"),
            ({"mode": "count", "ignore_case": True}, "a/c.py:1\nb.py:3"),
            ({"pattern": "x.", "literal": True}, "a/c.py:1:x.y"),
            ({"path": "b.py"}, "b.py:1:x = 1\nb.py:3:x = 3"),
            ({"pattern": "absent"}, "No matches."),
            ({"offset": 9}, "Nothing is at offset 9: the last is 2."),
        ]:
            assert await agent.ok("fs_search", **{"pattern": "x"} | arguments) == expected


async def test_context_is_laid_out_as_by_grep_and_pages_by_match(project):
    project.write({"a": "1\nhit\n3\nhit\n5\n6\n7\nhit\n", "b": "hit\n2\n"})
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="hit", context=1) == (
            "a-1-1\na:2:hit\na-3-3\na:4:hit\na-5-5\n--\na-7-7\na:8:hit\n--\nb:1:hit\nb-2-2"
        )
        assert await agent.ok("fs_search", pattern="hit", context=1, offset=1, limit=1) == (
            "a-3-3\na:4:hit\na-5-5\n[More follows. Repeat the call with offset=2.]"
        )


async def test_patterns_and_paths_never_become_options(project):
    project.write({"--files": "use --dry-run\n", "-": "dash\n"})
    async with project.agent() as agent:
        found = "--files:1:use --dry-run"
        assert await agent.ok("fs_search", pattern="--dry-run") == found
        assert await agent.ok("fs_search", pattern="--dry-run", path="--files") == found
        assert await agent.ok("fs_search", pattern="dash", path="-") == "-:1:dash"
        assert await agent.ok("fs_find", glob="--files") == "--files"


async def test_lines_are_numbered_as_by_git_in_every_encoding(project):
    project.write(
        {
            "bom": "\ufeffend\n",
            "crlf": "a\r\nend\r\n",
            "feeds": "a\fb\u2028c\rd\nend",
            "latin": b"\xe9\ncaf\xe9 end\n",
            "utf16": "a\nend\n".encode("utf-16"),
            "zero": b"\0end\n",
        }
    )
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="end$") == (
            "bom:1:end\ncrlf:2:end\nfeeds:2:end\nlatin:2:caf\ufffd end\nutf16:2:end"
        )


async def test_a_long_line_is_cut_and_the_match_located(project):
    project.write({"min.js": "x" * 2_000_000 + "needle\n"})
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="needle") == (
            f"min.js:1:{'x' * 500} [line cut; the first match is at byte 2000001]"
        )


async def test_odd_names_cannot_forge_a_line(project):
    decomposed = unicodedata.normalize("NFD", "año.txt")
    project.write({"a\nb:1:c.txt": "hit\n", decomposed: "hit\n", os.fsdecode(b"\xe9.txt"): "hit\n"})
    async with project.agent() as agent:
        names = ['"a\\nb:1:c.txt"', decomposed, "\\udce9.txt"]
        assert (await agent.ok("fs_find", glob="*.txt")).split("\n") == names
        assert await agent.ok("fs_search", pattern="hit") == "\n".join(f"{n}:1:hit" for n in names)
        assert await agent.ok("fs_list") == "\n".join(f"{name} (4 bytes)" for name in names)
        assert await agent.ok("fs_find", glob="año*") == decomposed


async def test_globs_are_relative_to_the_path(project):
    names = ["pkg/src/a.py", "pkg/src/deep/b.py", "pkg/c.ts", "src/d.py", "pkg/[id].js"]
    project.write(dict.fromkeys(names, "hit\n"))
    async with project.stdio_agent("--policy", "coding") as agent:  # started in another folder
        for glob, expected in {
            "src/*.py": "pkg/src/a.py",
            "./src/**/*.py": "pkg/src/a.py\npkg/src/deep/b.py",
            "b.py": "pkg/src/deep/b.py",
            "deep/": "pkg/src/deep/b.py",
            "{src/?.py,*.ts}": "pkg/c.ts\npkg/src/a.py",
            "!*.{py,js}": "pkg/c.ts",
            "!src": "pkg/[id].js\npkg/c.ts",
            r"\[id\].js": "pkg/[id].js",
        }.items():
            assert await agent.ok("fs_find", glob=glob, path="pkg") == expected
            search = {"pattern": "hit", "mode": "paths", "path": "pkg", "glob": glob}
            assert await agent.ok("fs_search", **search) == expected


@pytest.mark.parametrize("repository", [True, False])
async def test_ignored_files_stay_out_whatever_the_glob(project, home, monkeypatch, repository):
    (project.root.parent / ".gitignore").write_text("*\n")
    (home / "rgrc").write_text("--no-ignore\n")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(home / "rgrc"))
    files = dict.fromkeys([".dot.js", "built.js", "modules/m.js"], "hit\n")
    (project.commit if repository else project.write)(
        files | {".gitignore": "built.js\nmodules/\n"}, *["hit"] * repository
    )
    async with project.agent() as agent:
        for glob in ("*.js", "**", "**/*", "{*,**/*}"):
            assert await agent.ok("fs_search", pattern="hit", glob=glob) == ".dot.js:1:hit"
        assert await agent.ok("fs_find", glob="*") == ".dot.js\n.gitignore"
        assert await agent.ok("fs_find", glob="*", path="modules") == "modules/m.js"
        project.write({"src/a.js": "hit\n", "src/built.js": "hit\n"})
        assert await agent.ok("fs_search", pattern="hit", path="src") == "src/a.js:1:hit"


async def test_a_glob_that_selects_nothing_does_not_pass_for_no_matches(project):
    project.write({"src/a.py": "hit\n", "b.js": "hit\n"})
    async with project.agent() as agent:
        for glob in ("*.py,*.js", "*.py *.js", "src", ".py"):
            assert "glob selects no file" in await agent.ok("fs_search", pattern="hit", glob=glob)
        assert await agent.ok("fs_search", pattern="miss", glob="*.py") == "No matches."
        assert "the CR out" in await agent.fails("invalid", "fs_search", pattern=r"hit\r?$")


@pytest.mark.parametrize("mode", ["lines", "paths", "count"])
async def test_no_answer_depends_on_what_a_hidden_file_holds(project, mode):
    project.write({"a.txt": "KEY=\n", ".env": "KEY=swordfish\n", "private/b": "KEY=swordfish\n"})
    (project.root / "link").symlink_to(".env")
    policy = project.policy('extends = "coding"\n[[deny]]\ncategory = "read"\npaths = ["private/"]')
    async with project.agent(policy) as agent:
        for more in ({}, {"glob": ".env"}, {"glob": "**"}, {"limit": 1}, {"offset": 1}):
            right, wrong = [
                await agent.ok("fs_search", pattern=f"KEY=($|{guess})", mode=mode, **more)
                for guess in ("sword", "pike")
            ]
            assert right == wrong
            assert "left out" in right
            assert not re.search("sword|env|private", right)
        assert await agent.ok("fs_search", pattern="sword", mode=mode) == (
            "No matches.\n[2 paths left out: the policy hides them.]"
        )
        for path in (".env", "link", "private", "private/b", "private/missing"):
            await agent.fails("denied", "fs_search", pattern="KEY", mode=mode, path=path)


async def test_the_count_of_a_large_tree_is_no_oracle_either(project):
    project.write({f"f{n}": "" for n in range(1_100)} | {".env": "swordfish"})
    nothing = (
        f"No matches.{HIDES_ONE}\n[Skipped: any ignored files (set ignored=true), "
        "and any binary files or links (give one as path).]"
    )
    async with project.agent() as agent:
        for pattern in ("pike", "sword"):
            assert await agent.ok("fs_search", pattern=pattern) == nothing
        project.write({"new.key": "swordfish"})
        assert await agent.ok("fs_search", pattern="sword") == nothing


async def test_links_lead_to_nothing_hidden_or_outside(project, home):
    (home / "notes").write_text("swordfish\n")
    project.write({".env": "swordfish{\n", "a": ""})
    links = {"in": "a", "out": home, "secret": ".env", ".gitignore": ".env"}
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="sword") == (
            f"No matches.{HIDES_ONE}\n[Skipped: links (in, out). Give one as path to follow it.]"
        )
        assert await agent.ok("fs_find", glob="**") == f"a{HIDES_ONE}"
        assert await agent.ok("fs_list", depth=3) == (
            "a (0 bytes)\nin -> a\nout -> (outside the workspace)\n"
            "[3 paths left out: the policy hides them.]"
        )
        for path in ("out", "..", str(home)):
            await agent.fails("outside_root", "fs_search", pattern="sword", path=path)
            await agent.fails("outside_root", "fs_find", glob="*", path=path)
            await agent.fails("outside_root", "fs_list", path=path)


async def test_a_policy_that_allows_one_folder_shows_the_way_to_it(project):
    project.write(dict.fromkeys(["src/lib/a", "src/b", "docs/c"], "hit\n"))
    policy = project.policy('[[allow]]\ncategory = "read"\npaths = ["src/lib/"]')
    async with project.agent(policy) as agent:
        hides = "\n[2 paths left out: the policy hides them.]"
        assert await agent.ok("fs_search", pattern="hit") == f"src/lib/a:1:hit{hides}"
        assert await agent.ok("fs_find", glob="*") == f"src/lib/a{hides}"
        assert await agent.ok("fs_list", depth=3) == f"src/\nsrc/lib/\nsrc/lib/a (4 bytes){hides}"
        await agent.fails("denied", "fs_search", pattern="hit", path="src/b")


async def test_list_shows_empty_and_special_things_and_enters_no_ignored_folder(project):
    project.commit({".gitignore": "modules\n", "modules/m/x": "x", "src/deep/a": "a"})
    (project.root / "empty/too").mkdir(parents=True)
    os.mkfifo(project.root / "pipe")
    async with project.agent() as agent:
        assert (await agent.ok("fs_list", depth=2)).split("\n") == [
            ".gitignore (8 bytes)",
            *("empty/", "empty/too/", "modules/ (ignored)", "pipe (a FIFO, socket or device)"),
            *("src/", "src/deep/"),
        ]
        assert await agent.ok("fs_list", path="modules", depth=2) == (
            "modules/m/\nmodules/m/x (1 byte)"
        )
        assert await agent.ok("fs_list", path="empty/too") == "Nothing to list."


async def test_bad_input_names_the_next_step(project):
    project.commit({"a": "a\n"})
    os.mkfifo(project.root / "pipe")
    async with project.agent() as agent:
        for code, tool, arguments, advice in [
            ("invalid", "fs_search", {"pattern": "f("}, "literal=true"),
            ("invalid", "fs_search", {"pattern": "a\0"}, "NUL"),
            ("invalid", "fs_search", {"pattern": "a", "path": "pipe"}, "FIFO"),
            ("not_found", "fs_search", {"pattern": "a", "path": "b"}, "does not exist"),
            ("denied", "fs_search", {"pattern": "url", "path": ".git/config"}, "git tools"),
            ("invalid", "fs_find", {"glob": "../*"}, "relative to `path`"),
            ("invalid", "fs_find", {"glob": ""}, "relative to `path`"),
            ("invalid", "fs_find", {"glob": "{1..999}"}, "Use fewer"),
            ("invalid", "fs_find", {"glob": "*", "path": "a"}, "Give a folder"),
            ("invalid", "fs_list", {"path": "a"}, "fs_read"),
        ]:
            assert advice in await agent.fails(code, tool, **arguments)
        for glob in ("[", "[z-a]", "{", "a\0", "\\", "a:b", "./", "!"):
            assert "unexpectedly" not in await agent.call("fs_find", glob=glob)


async def test_a_timeout_says_incomplete(project):
    project.write({f"d{n}/a": "a\n" for n in range(300)})
    async with project.agent(call_budget=0.001) as agent:
        assert "incomplete" in await agent.fails("timeout", "fs_search", pattern="b")
        assert "incomplete" in await agent.fails("timeout", "fs_find", glob="b")
        assert "incomplete" in await agent.fails("timeout", "fs_list", depth=2)


async def test_pages_fit_together(project):
    names = [f"{folder}{n:03}" for folder in ("a/", "a-", "a.b/", "b") for n in range(60)]
    project.write(dict.fromkeys(names, f"hit {'x' * 200}\n" * 2))
    async with project.agent() as agent:
        assert await all_pages(agent, "fs_find", glob="*", limit=70) == names
        lines = await all_pages(agent, "fs_search", pattern="hit", limit=1_000)
        assert lines == [f"{name}:{n}:hit {'x' * 200}" for name in names for n in (1, 2)]


async def test_a_million_hits_come_in_the_same_order_and_flat_memory(project):
    names = [f"{folder}{n:03}" for folder in ("a/", "a-", "a.b/", "b") for n in range(250)]
    project.write(dict.fromkeys(names, "hit\n" * 1_000))
    async with project.agent() as agent:
        await agent.ok("fs_search", pattern="hit")
        tracemalloc.start()
        deep = await agent.ok("fs_search", pattern="hit", offset=499_999, limit=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert deep.split("\n")[:2] == ["a-249:1000:hit", "a.b/000:1:hit"]
        assert peak < 3_000_000
        counted = await all_pages(agent, "fs_search", pattern="hit", mode="count", limit=400)
        assert counted == [f"{name}:1000" for name in names]
        assert await all_pages(agent, "fs_search", pattern="hit", mode="paths", limit=400) == names


async def test_a_ripgrep_in_the_workspace_is_never_run(project, monkeypatch):
    project.write({"rg": "#!/bin/sh\ntouch ran\n"})
    (project.root / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}:.:{os.environ['PATH']}")
    async with project.agent() as agent:
        assert await agent.ok("fs_search", pattern="touch") == "rg:2:touch ran"
    assert not (project.root / "ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="open files are handed over through /proc")
async def test_a_file_swapped_for_a_link_during_a_search_is_not_followed(project, home):
    (home / "notes").write_text("KEY=swordfish\n")
    project.write({"a": "KEY=plain\n"})
    done = threading.Event()

    def swap():
        while not done.wait(0.001):
            (home / "next").symlink_to(home / "notes")
            (home / "next").replace(project.root / "a")
            done.wait(0.001)
            (home / "next").write_text("KEY=plain\n")
            (home / "next").replace(project.root / "a")

    async with project.agent() as agent:
        with ThreadPoolExecutor() as threads:
            swapping = threads.submit(swap)
            try:
                answers = [await agent.ok("fs_search", pattern="KEY") for _ in range(40)]
            finally:
                done.set()
    swapping.result()
    assert not any("swordfish" in answer for answer in answers)

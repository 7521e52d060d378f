"""No glob, from the model or from a manifest, can make a call hang."""

import json

NAME, STARS = "a" * 120, "*a" * 25 + "*"


async def test_many_wildcards_in_a_glob(project):
    project.write({NAME: "x\n", f"{NAME}b": "x\n", "a/" * 60 + "c": "x\n"})
    async with project.stdio_agent("--policy", "coding") as agent:
        for glob in (f"{STARS}b", f"{STARS}{{b,c}}", f"{STARS}[b]", f"{{{'**/a/' * 25},{STARS}}}b"):
            assert await agent.ok("fs_find", glob=glob) == f"{NAME}b"
            assert await agent.ok("fs_search", pattern="x", glob=glob, mode="paths") == f"{NAME}b"


async def test_a_glob_past_a_limit_is_refused(project):
    async with project.stdio_agent("--policy", "coding") as agent:
        for glob, problem in {
            "{" * 999: "over 50 braces",
            "{a,b}" * 50: "over 100 alternatives",
            "{1..99}" + "*a" * 400: "over 10,000 characters",
        }.items():
            assert problem in await agent.fails("invalid", "fs_find", glob=glob)


async def test_many_wildcards_among_the_members_of_a_workspace(project):
    members = ["**/" * 30 + "b", f"x/y/{STARS}b", f"!{STARS}c", "[" * 500_000]
    package = json.dumps({"scripts": {"test": "node test.js"}})
    found, passed_over = ["a/" * 45 + "b", f"x/y/{NAME}b"], f"x/y/{NAME}"
    project.write({f"{folder}/package.json": package for folder in [*found, passed_over]})
    project.write({"package.json": json.dumps({"workspaces": members})})
    async with project.stdio_agent("--policy", "coding") as agent:
        overview = await agent.ok("project_inspect")
    assert [folder for folder in found if folder not in overview] == []
    assert overview.count(passed_over) == overview.count(found[1])

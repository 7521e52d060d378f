"""Detected checks, project_inspect and skills."""

import json
import os
import re

import pytest

from harness_bridge.toolset.skills import skills
from harness_tools.project.checks import detect_checks
from harness_tools.workspace.paths import Workspace
from tests.support.commands import needs_sandbox
from tests.support.project import Project


def package(**scripts):
    return json.dumps({"scripts": scripts})


def spelled(checks):
    return [f"{check.cwd}: {' '.join(check.argv)}" for check in checks]


PYTEST = "[tool.pytest.ini_options]\n"
MIXED = {
    "Makefile": "test:\n",
    "api/pyproject.toml": PYTEST,
    "api/.venv/bin/pytest": "",
    "web/package.json": package(test="vitest"),
    "services/pay/go.mod": "module pay",
    "node_modules/x/package.json": package(test="x"),
    "examples/package.json": package(test="x"),
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({"package.json": package(test="t", lint="l", dev="d")}, ["npm test", "npm run lint"]),
        ({"package.json": package(test="t"), "yarn.lock": ""}, ["yarn test"]),
        ({"package.json": package(test="t"), "bun.lock": ""}, ["bun run test"]),
        ({"package.json": '{"packageManager": "pnpm@9", "scripts": {"test": "t"}}'}, ["pnpm test"]),
        ({"package.json": package(test="jest --watch", lint="eslint --fix", deploy="d")}, []),
        ({"package.json": package(test='echo "Error: no test specified" && exit 1')}, []),
        ({"package.json": '{"scripts": [1], "workspaces": 3}', "pyproject.toml": "[[["}, []),
        ({"package.json": "[" * 100_000, "pnpm-workspace.yaml": "a: [b"}, []),
        (
            {"pyproject.toml": f"{PYTEST}[tool.ruff]\n[tool.mypy]", "uv.lock": ""},
            ["uv run pytest", "uv run ruff check", "uv run mypy ."],
        ),
        ({"pyproject.toml": f"{PYTEST}[tool.poetry]"}, ["pytest"]),  # Poetry is not installed
        ({"pom.xml": "", "core/pom.xml": ""}, ["mvn test"]),
        ({"settings.gradle.kts": "", "gradlew": "", "app/build.gradle": ""}, ["./gradlew test"]),
        ({"setup.py": "", "tests/runtests.py": "run()", "pytest.ini": ""}, ["pytest"]),
        ({"setup.cfg": "[tool:pytest]\n", ".venv/bin/pytest": ""}, ["pytest"]),
        ({"tests/test_a.py": "def test_a(): ..."}, ["pytest"]),
        ({"test_a.py": "class A(unittest.TestCase): ..."}, ["python3 -m unittest"]),
        ({"manage.py": "", ".venv/x": ""}, ["python manage.py test"]),
        ({"Cargo.toml": "[package]"}, ["cargo test", "cargo check"]),
        ({"go.mod": "module a"}, ["go test ./...", "go vet ./..."]),
        ({"Makefile": "build := 1\ntest lint: a\ndeploy:\n\tcheck: x"}, ["make test", "make lint"]),
    ],
)
def test_the_checks_of_one_folder(project, files, expected):
    project.write(files)
    assert spelled(detect_checks(Workspace(project.root))) == [f".: {argv}" for argv in expected]


def test_a_monorepo_lists_its_members(project):
    project.write(
        {
            "package.json": "{}",
            "pnpm-workspace.yaml": "packages:\n  - 'code/ui/*'\n  - '!code/ui/old'\n  - ../*",
            "code/ui/new/package.json": package(test="t"),
            "code/ui/old/package.json": package(test="t"),
            "code/unlisted/package.json": package(test="t"),
        }
    )
    (check,) = detect_checks(Workspace(project.root))
    assert (check.cwd, check.argv, check.kind) == ("code/ui/new", ("pnpm", "test"), "test")
    assert check.source == "code/ui/new/package.json"


def test_detection_follows_no_link_out_and_waits_for_no_pipe(project, home):
    (home / "package.json").write_text(package(test="t"))
    (project.root / "package.json").symlink_to(home / "package.json")
    (project.root / "linked").symlink_to(home)
    os.mkfifo(project.root / "Makefile")
    assert detect_checks(Workspace(project.root)) == []


@pytest.mark.parametrize(
    ("changed", "folders"),
    [
        ([], set()),
        (["api/a.py"], {".", "api"}),
        (["web/style.css", "services/pay/a.go"], {".", "web", "services/pay"}),
        (["api-docs/a.py"], {"."}),
        (["README.md"], {"."}),
        (["shared.lock"], {".", "api", "web", "services/pay"}),
    ],
)
async def test_checks_are_narrowed_by_changed_paths(project, changed, folders):
    project.write(MIXED)
    async with project.agent() as agent:
        listed = await agent.ok("project_inspect", changed=changed)
    checks = re.findall(r"argv=\[.*?\](?: cwd=(\S+))?", listed.partition("Dev servers")[0])
    assert {cwd or "." for cwd in checks} == folders


async def test_inspect_describes_a_mixed_project_and_leaves_out_what_is_hidden(project):
    project.write(
        MIXED | {"AGENTS.md": "", "web/package.json": package(test="node --test", dev="vite")}
    )
    (project.root / "api/.venv/bin/pytest").chmod(0o755)
    policy = project.policy('extends = "ask"\n[[deny]]\ncategory = "read"\npaths = ["services/"]')
    async with project.agent(policy) as agent:
        assert (await agent.ok("project_inspect")).splitlines() == [
            "Packages:",
            "  .: make, with make",
            "  api: python, with venv",
            "  web: node, with npm",
            "Rules files:",
            "  AGENTS.md",
            "Checks, for cmd_run:",
            '  test: argv=["make", "test"] (Makefile)',
            '  test: argv=[".venv/bin/pytest"] cwd=api (api/pyproject.toml)',
            '  test: argv=["npm", "test"] cwd=web (web/package.json)',
            "Dev servers, for cmd_run with background:",
            '  dev: argv=["npm", "run", "dev"] cwd=web (web/package.json) '
            "[missing: the program vite; try `npm install`]",
            "[1 path left out: the policy hides them.]",
        ]


@needs_sandbox
async def test_the_model_cannot_add_to_its_own_allowlist(project):
    project.write({"api/pytest.ini": "", "api/.venv/bin/pytest": "#!/bin/sh\necho tested"})
    (project.root / "api/.venv/bin/pytest").chmod(0o755)
    async with project.agent("coding") as agent:
        assert "tested" in await agent.ok("cmd_run", argv=[".venv/bin/pytest"], cwd="api")
        await agent.fails("denied", "cmd_run", argv=[".venv/bin/pytest", "--pdb"], cwd="api")
        await agent.ok("fs_write", path="Makefile", content="test:\n\ttrue\n")
        await agent.fails("denied", "cmd_run", argv=["make", "test"])
        assert "ordinary commands:\n  test: " in await agent.ok("project_inspect")


def skill(folder, head, **others):
    folder.mkdir(parents=True)
    for name, text in {"SKILL.md": f"---\n{head}\n---\nDo it well.\n", **others}.items():
        (folder / name).write_text(text)
    return folder


def test_skills_are_merged_by_real_path_with_who_sees_each(project, home):
    own = skill(project.root / ".codex/skills/a", "name: own\ndescription: >\n  Two\n  lines")
    (project.root / ".claude/skills").mkdir(parents=True)
    (project.root / ".claude/skills/link").symlink_to(own)
    (project.root / ".claude/skills/out").symlink_to(skill(home / "elsewhere", "name: out"))
    user = skill(home / ".codex/skills/loose", "description: Use when: it rains")
    plugin = skill(home / ".claude/plugins/cache/shop/kit/1.0/skills/p", "name: [1]")
    found = [(s.name, s.description, s.path, s.origin) for s in skills(project.root)]
    assert found == [
        ("loose", "Use when: it rains", user, "user"),
        ("own", "Two lines", own, "project"),
        ("p", "", plugin, "plugin"),
    ]
    assert {"claude", "codex"} <= set(skills(project.root)[1].harnesses)


async def test_a_skill_is_loaded_and_grants_nothing(project, home):
    head = "name: ship\ndescription: Ships\nallowed-tools: Bash"
    folder = skill(home / ".codex/skills/ship", head, **{"more.md": "More.", ".env": "made-up"})
    (home / ".codex/auth.json").write_text("made-up")
    (folder / "link").symlink_to(home / ".codex/auth.json")
    skill(project.root / ".codex/skills/closed", "description: Not for you")
    policy = project.policy('extends = "ask"\n[[deny]]\ncategory = "read"\npaths = [".codex/"]')
    async with project.agent(policy) as agent:
        listed = await agent.ok("project_inspect")
        assert "ship (user; codex): Ships" in listed
        assert "closed" not in listed
        text = await agent.ok("project_skill", name="ship")
        assert "resources: link, more.md.]" in text
        assert text.endswith("Do it well.\n")
        assert (await agent.ok("project_skill", name="ship", resource="more.md")).endswith("More.")
        for code, name, resource in [
            ("outside_root", "ship", "../../auth.json"),
            ("outside_root", "ship", "link"),
            ("denied", "ship", ".env"),
            ("not_found", "ship", "missing.md"),
            ("not_found", "nothing", "SKILL.md"),
            ("denied", "closed", "SKILL.md"),
        ]:
            await agent.fails(code, "project_skill", name=name, resource=resource)
        await agent.fails("denied", "cmd_run", argv=["bash"])


async def test_a_users_skill_loads_when_its_file_is_a_link_into_their_dotfiles(project, home):
    folder, dotfiles = home / ".claude/skills/tidy", Project(home / "dotfiles")
    dotfiles.write({"tidy.md": "---\nname: tidy\n---\nSweep first.", "diary.md": "Mine."})
    folder.mkdir(parents=True)
    (folder / "SKILL.md").symlink_to(dotfiles.root / "tidy.md")
    (folder / "more.md").symlink_to(dotfiles.root / "diary.md")
    async with project.agent() as agent:
        assert "tidy (user" in await agent.ok("project_inspect")
        assert (await agent.ok("project_skill", name="tidy")).endswith("Sweep first.")
        await agent.fails("outside_root", "project_skill", name="tidy", resource="more.md")
        (project.root / "hop").symlink_to(dotfiles.root / "tidy.md")
        (folder / "SKILL.md").unlink()
        (folder / "SKILL.md").symlink_to(project.root / "hop")
        await agent.fails("outside_root", "project_skill", name="tidy")

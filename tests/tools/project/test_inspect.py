"""What project_inspect says is missing, and how it narrows checks to a change."""

import json
import re

import pytest

from tests.support.commands import needs_sandbox

# The layout of Django's source.
FRAMEWORK = {
    "package.json": json.dumps({"scripts": {"test": "grunt test --verbose"}}),
    "pyproject.toml": "[tool.black]",
    "web/utils/text.py": "",
    "web/static/a.js": "",
    "tests/runtests.py": "import sys; print('ran', sys.argv[1:])",
    "tests/test_sqlite.py": "DATABASES = {}",
    "tests/utils_tests/test_text.py": "",
}


def quicker(listing):
    found = re.findall(r"argv=(\[.*?\])", listing.partition("Quicker")[2])
    return [" ".join(json.loads(argv)) for argv in found]


@needs_sandbox
async def test_a_projects_own_runner_is_named_and_what_is_missing_is_marked(project):
    project.write(FRAMEWORK | {".venv/pyvenv.cfg": ""})
    async with project.agent() as agent:
        assert (await agent.ok("project_inspect")).splitlines()[3:] == [
            "Checks, for cmd_run:",
            '  test: argv=["npm", "test"] (package.json) '
            "[missing: the program grunt; try `npm install`]",
            '  test: argv=["python", "tests/runtests.py"] (tests/runtests.py)',
            '  format: argv=["black", "--check", "."] (pyproject.toml) '
            "[missing: the program black]",
        ]
        listing = await agent.ok("project_inspect", changed=["web/utils/text.py"])
        assert "npm" not in listing.partition("Checks")[2]
        tests, formatting = quicker(listing)
        assert formatting == "black --check web/utils/text.py"
        assert "ran ['utils_tests.test_text']" in await agent.ok("cmd_run", argv=tests.split())
        assert "runtests" not in await agent.ok("project_inspect", changed=["web/static/a.js"])
        project.write({"node_modules/.bin/grunt": ""})
        (project.root / "node_modules/.bin/grunt").chmod(0o755)
        assert "grunt" not in await agent.ok("project_inspect")


async def test_a_manager_is_suggested_only_if_it_is_installed(project, home):
    project.write({"pyproject.toml": "[tool.poetry]\n[tool.pytest]", ".venv/pyvenv.cfg": ""})
    async with project.agent() as agent:
        listing = await agent.ok("project_inspect")
    assert ".: python, with venv, since poetry is not installed" in listing
    assert 'argv=["pytest"]' in listing
    (home / "poetry").touch(0o755)
    policy = project.policy(f"extends = 'coding'\ncommands.search_path = ['{home}']")
    async with project.agent(policy) as agent:
        assert 'argv=["poetry", "run", "pytest"] (pyproject.toml)' in await agent.ok(
            "project_inspect"
        )


@pytest.mark.parametrize(
    ("files", "changed", "expected"),
    [
        (
            ["pytest.ini", "src/a.py", "tests/unit/test_a.py"],
            "src/a.py",
            ["pytest tests/unit/test_a.py"],
        ),
        (["pytest.ini", "tests/test_a.py"], "tests/test_a.py", ["pytest tests/test_a.py"]),
        (["pytest.ini", "b.py", "tests/test_a.py"], "b.py", []),
        (["pytest.ini", "a.py", "tests/hidden/test_a.py"], "a.py", []),
        (["pytest.ini", "ruff.toml"], "deleted.py", []),
        (["pytest.ini", "ruff.toml", "--fix.py"], "--fix.py", []),
        (["package.json", "src/a.ts", "src/a.test.ts"], "src/a.ts", ["npm test -- src/a.test.ts"]),
        (["go.mod", "pay/a.go"], "pay/a.go", ["go test ./pay", "go vet ./pay"]),
    ],
)
async def test_a_change_gets_the_nearest_part_of_each_check(project, files, changed, expected):
    project.write(dict.fromkeys(files, '{"scripts": {"test": "vitest run"}}'))
    policy = project.policy("extends = 'ask'\n[[deny]]\ncategory = 'read'\npaths = ['**/hidden']")
    async with project.agent(policy) as agent:
        assert quicker(await agent.ok("project_inspect", changed=[changed])) == expected

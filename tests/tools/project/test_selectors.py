"""Checks with test files, ids and filters, in the spellings that people use."""

import json
import shlex

import pytest

from harness_tools.project.checks import detect_checks
from harness_tools.project.selection import CheckCommands
from harness_tools.workspace.paths import Workspace
from tests.support.approvals import Person
from tests.support.commands import needs_sandbox
from tests.support.quick import QuickProject


@pytest.fixture
def project(home):
    return QuickProject(home.parent / "project")


def node(lockfile="package-lock.json", **scripts):
    return {"package.json": json.dumps({"scripts": scripts}), lockfile: "", "src/a.js": ""}


PYTHON = {
    "pyproject.toml": "[tool.pytest.ini_options]\n[tool.ruff]\n[tool.mypy]\n[tool.black]",
    "test_c.py": "def test_a(): pass\ndef test_b(): assert False\n",
    "src/deploy.py": "",
}
CASE = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"
# For each project: its files, what is a check there, and what is not. A `;` separates commands.
PROJECTS = {
    "pytest": (
        PYTHON,
        """pytest -q test_c.py::test_a; python -m pytest -x; python3.11 -B -m pytest -xvs src
        .venv/bin/pytest -k 'a and not b' --tb=short; ./.venv/bin/python -m pytest --tb line -rA
        ROOT/.venv/bin/pytest ROOT/test_c.py; py.test -vvk a; pytest 'test_c.py::test_a[../*]'
        pytest -n4 --maxfail=1 -p no:cacheprovider -W error --deselect test_c.py::test_b .""",
        """pytest --basetemp=src; pytest --basetemp src; pytest -p plugin; pytest -xp plugin
        pytest -c file; pytest -xc file; pytest @file; pytest -k @file; pytest -k --pdb; pytest -k
        pytest ../test_c.py; pytest /etc; pytest ~/tests; pytest out/test_a.py; pytest -; pytest ''
        pytest src/deploy.py; pytest -o addopts=-x; pytest --pyargs os; pytest --junitxml=a
        pytest -W error::a.B; pytest -- -x; pytest --tb=other; pytest --ignore=..; pytest --base=src
        src/pytest; /tmp/pytest; python -c pytest; python -i -m pytest; python pytest; npx pytest
        uv run pytest; python -m unittest; python -m src.deploy; python; pytest --quiet=1""",
    ),
    "linters": (
        PYTHON,
        """ruff check src --select E,F; python -m mypy --strict src/deploy.py
        black --check -q src; .venv/bin/ruff check --output-format=concise .""",
        """ruff check --fix; ruff format; ruff clean; ruff check -o a; ruff check --config a
        black src; mypy --install-types; mypy @file; mypy /etc/passwd; mypy 'src/*'; flake8""",
    ),
    "nothing that runs the project's code": (
        {"pyproject.toml": "[tool.ruff]"},
        "ruff check a.py; .venv/bin/ruff check",
        "python -m ruff check; pytest",
    ),
    "uv": (
        PYTHON | {"uv.lock": ""},
        "uv run pytest -x; uv run --frozen python -m pytest test_c.py; pytest",
        "uv run --with x pytest; uv run; uv run python; uv run --directory .. pytest; uvx pytest",
    ),
    "unittest": (
        {"tests/test_a.py": CASE, "deploy.py": "", "os/a": ""},
        """python -m unittest -v tests.test_a.A.test_a; python3 -m unittest tests/test_a.py
        python -m unittest discover -s tests -p 'test_*.py'; python -m unittest -fk a tests""",
        """python -m unittest os.abort; python -m unittest deploy.main; python -m unittest this
        python -m unittest deploy.py; python -m unittest discover -s this
        python -m unittest discover -p '*.py'; python -m unittest discover . '*.py'""",
    ),
    "manage.py": (
        {"manage.py": "", "shop/tests.py": ""},
        "python manage.py test shop.tests.A -v2 --keepdb --parallel 2; ./manage.py test shop",
        "python manage.py flush; python manage.py test --settings=live; python manage.py test os",
    ),
    "runtests.py": (
        {"setup.py": "", "tests/runtests.py": "run()", "tests/basic/tests.py": ""},
        "python tests/runtests.py basic.tests.A --parallel=1; ./tests/runtests.py -k a --parallel",
        "python tests/runtests.py --pdb; python tests/runtests.py --selenium=x; pytest",
    ),
    "jest": (
        node(test="tsc && cross-env CI=1 jest", lint="eslint .", build="tsc"),
        """npm test -- src/a.test.js -t 'adds up'; npm run test; npm run -s test -- --runInBand
        npm test src; npx jest --bail src; node_modules/.bin/jest; npm run lint -- --quiet
        npx eslint src/a.js; npx tsc --noEmit""",
        """npm test -- --config a; npm test -- -u; npm test -- --watch; npm test --verbose
        npm test --script-shell=a; npm --prefix .. test; npm test -- ../a; npx -p a jest
        npx jest@1; npm run lint -- --fix; npx tsc; npm run build -- src/a.ts; npm run deploy
        npm lint; pnpm test; npx vitest; npm; npx tsc --noEmit false; npx eslint [.][.]/a""",
    ),
    "vitest": (
        node("pnpm-lock.yaml", test="vitest run"),
        "pnpm test src -t a; pnpm run test -- src; pnpm exec vitest run; pnpm vitest run src",
        "pnpm test --reporter=./a.js; pnpm vitest watch; pnpm exec sh; pnpm -C .. test",
    ),
    "node": (
        node(test="node --test"),
        "npm test -- test/a.js; node --test --test-name-pattern=adds src/a.test.js",
        """node --test src/a.js; node --test src; node src/a.test.js; node --test --import a
        npm test -- a.test.js --test-name-pattern src/a.js""",
    ),
    "an unknown runner": (
        node(test="grunt test", lint="eslint . | tee log"),
        "npm run test",
        "npm test -- a; npm run lint -- src",
    ),
    "cargo": (
        {"Cargo.toml": "[package]", "rustfmt.toml": ""},
        """cargo test -p a parse::b -- --nocapture --test-threads=1; cargo check --all-targets
        cargo fmt -- --check""",
        """cargo test --config a; cargo test --manifest-path ../Cargo.toml; cargo fmt; cargo run
        cargo test -- --logfile a; cargo test --target-dir src; cargo +nightly test""",
    ),
    "go": (
        {"go.mod": "module a"},
        "go test -v -run 'TestA/b' -count=1 ./pkg/...; go vet .; go test",
        "go test -exec a; go test -o a; go test example.org/a; go test ./../...; go run .",
    ),
    "maven": (
        {"pom.xml": ""},
        "mvn -q test -Dtest=CartTest#adds; ./mvnw -pl core -am test",
        """mvn test deploy; mvn test -Dtest deploy; mvn test -DargLine=-a; mvn -f .. test
        mvn -pl test deploy; mvn test -pl a,/etc; mvn""",
    ),
    "gradle": (
        {"build.gradle": "", "gradlew": ""},
        "./gradlew test --tests 'a.CartTest'; gradle --offline :app:test",
        "./gradlew test publish; ./gradlew test -I a; ./gradlew test --scan",
    ),
    "make": ({"Makefile": "test:\n"}, "make test", "make test deploy; make test SHELL=a"),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_what_counts_as_a_check(project, home, name):
    files, covered, others = PROJECTS[name]
    project.write(files)
    (project.root / "out").symlink_to(home)
    workspace = Workspace(project.root)
    checks = CheckCommands(detect_checks(workspace), workspace, lambda path: True)

    def counting(commands, cwd="."):
        lines = commands.replace("ROOT", str(project.root)).replace("\n", ";").split(";")
        return {line.strip(): (cwd, tuple(shlex.split(line))) in checks for line in lines}

    assert [line for line, counts in counting(covered).items() if not counts] == []
    assert [line for line, counts in counting(others).items() if counts] == []
    assert not any(counting(covered, cwd="src").values())


@needs_sandbox
async def test_the_gate_and_explain_agree_and_only_the_chosen_test_runs(project):
    project.write(PYTHON | {"conf/dev.vars": "A=1", "private/a.py": ""})
    (project.root / ".env").symlink_to("conf/dev.vars")
    policy = project.policy(
        "extends = 'coding'\n[[deny]]\ncategory = 'read'\npaths = ['private/']\n"
        "[[deny]]\ncommands = ['pytest --lf']"
    )
    verdicts = {
        "pytest -q test_c.py::test_a": "allow",
        "python -m pytest -xvs -k test_a --tb=short": "allow",
        "pytest --basetemp=src": "ask",
        "pytest " + "-q " * 300: "ask",
        "ruff check .env": "ask",
        "ruff check conf/dev.vars": "ask",
        "ruff check private/a.py": "ask",
        "pytest -q --lf": "deny",
    }
    person = Person()
    async with project.agent(policy, approver=person) as agent:
        results = [await agent.call("cmd_run", argv=line.split()) for line in verdicts]
    assert all("1 passed" in text and "failed" not in text for text in results[:2]), results
    assert [call["decision"] for call in project.json("log")] == list(verdicts.values())
    assert len(person.requests) == 5
    for line, verdict in verdicts.items():
        call = json.dumps({"argv": line.split()})
        explained = project.json("policy", "explain", "cmd_run", call, "--policy", policy)
        assert explained["verdict"] == verdict, line


@needs_sandbox
async def test_a_file_reaches_the_runner_through_npm(project):
    test = "require('node:test')('a', () => {{ {} }})"
    project.write(node(test="node --test"))
    project.write({"good.test.js": test.format(""), "bad.test.js": test.format("throw 1")})
    async with project.agent("coding") as agent:
        assert "pass 1" in await agent.ok("cmd_run", argv=["npm", "test", "--", "good.test.js"])
        await agent.fails("denied", "cmd_run", argv=["npm", "test", "--", "src/a.js"])


def test_without_a_sandbox_a_selector_asks_as_its_check_does(project):
    project.write(PYTHON)
    policy = project.policy("extends = 'coding'\nsandbox.mode = 'off'")
    call = json.dumps({"argv": ["pytest", "-x"]})
    found = project.json("policy", "explain", "cmd_run", call, "--policy", policy)
    assert (found["verdict"], found["rule"]) == ("ask", "defaults.check of preset coding")

"""How to recognise the projects of each ecosystem, and what to run in them."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from harness_tools.project.package import Check, CheckKind, Folder, Package, strings
from harness_tools.project.spellings import last_command

# The customary names of scripts and of Make's targets.
_TASKS: dict[str, CheckKind] = {
    "test": "test",
    "check": "lint",
    "lint": "lint",
    **dict.fromkeys(("typecheck", "type-check", "check-types", "check:types"), "typecheck"),
    **dict.fromkeys(("format:check", "format-check", "fmt-check", "check-format"), "format"),
    "build": "build",
    **dict.fromkeys(("dev", "start", "serve"), "dev"),
}
# A script that never ends, rewrites the code or is npm's placeholder checks nothing.
_NOT_A_CHECK = re.compile(r"--(?:watch|watchAll|fix|write)(?![\w=-])|no test specified")
_LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_JAVA_BUILDS = (
    ("mvn", "mvnw", ("pom.xml",)),
    (
        "gradle",
        "gradlew",
        ("settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle"),
    ),
)


def node(folder: Folder) -> Package | None:
    if "package.json" not in folder:
        return None
    manager, source, commands = _node_manager(folder), folder.at("package.json"), []
    scripts = folder.table("package.json", "scripts")
    for name, kind in _TASKS.items():
        script = scripts.get(name)
        if isinstance(script, str) and (kind == "dev" or not _NOT_A_CHECK.search(script)):
            # `bun test` is Bun's own runner, and not the script.
            run = () if name == "test" and manager != "bun" else ("run",)
            argv = (manager, *run, name)
            commands.append(Check(argv, folder.path, kind, source, "node", last_command(script)))
    members = strings(folder.table("package.json").get("workspaces"))
    members += strings(folder.table("package.json", "workspaces").get("packages"))
    if "pnpm-workspace.yaml" in folder:
        members += strings(folder.table("pnpm-workspace.yaml").get("packages"))
    return Package("node", folder.path, manager, source, commands, members)


def _node_manager(folder: Folder) -> str:
    for outer in folder.outwards():
        declared = str(outer.table("package.json").get("packageManager")).partition("@")[0]
        if declared in _LOCKFILES.values():
            return declared
        if lockfile := outer.first(*_LOCKFILES):
            return _LOCKFILES[lockfile]
    return "npm"


def python(folder: Folder) -> Package | None:
    manifest = folder.first(
        "pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "manage.py", "requirements.txt"
    )
    if manifest is None and folder.path == ".":
        manifest = folder.first("conftest.py") or _test_module(folder)
    if manifest is None:
        return None
    manager, absent = _python_manager(folder), None
    if manager in ("uv", "poetry") and not folder.has_program(manager):
        has_venv = any(".venv" in outer for outer in folder.outwards())
        manager, absent = "venv" if has_venv else "pip", manager
    commands = []
    for (program, *arguments), kind, source in _python_commands(folder):
        if manager in ("uv", "poetry"):
            argv = (manager, "run", program, *arguments)
        elif ".venv" in folder and folder.path != ".":  # the search path has only the root's
            argv = (f".venv/bin/{program}", *arguments)
        else:
            outside = program == "python" and manager == "pip"
            argv = ("python3" if outside else program, *arguments)
        commands.append(Check(argv, folder.path, kind, folder.at(source), "python"))
    workspace = folder.table("pyproject.toml", "tool", "uv", "workspace")
    members = strings(workspace.get("members"))
    members += [f"!{pattern}" for pattern in strings(workspace.get("exclude"))]
    source = folder.at(manifest)
    return Package("python", folder.path, manager, source, commands, members, absent_manager=absent)


def _python_manager(folder: Folder) -> str:
    for outer in folder.outwards():
        tools = outer.table("pyproject.toml", "tool")
        if "uv.lock" in outer or "uv" in tools:
            return "uv"
        if "poetry.lock" in outer or "poetry" in tools:
            return "poetry"
        if ".venv" in outer:
            return "venv"
    return "pip"


def _python_commands(folder: Folder) -> Iterator[tuple[list[str], CheckKind, str]]:
    def configured(tool: str, *own_files: str) -> str | None:
        if tool in folder.table("pyproject.toml", "tool"):
            return "pyproject.toml"
        section = re.compile(rf"^\[(?:tool:)?{tool}\]", re.MULTILINE)
        shared = (name for name in ("setup.cfg", "tox.ini") if section.search(folder.text(name)))
        return folder.first(*own_files) or next(shared, None)

    tests = _test_module(folder)
    pytest = configured("pytest", "pytest.ini", "pytest.toml", "conftest.py")
    # Such a script sets up what the tests need, so another runner would fail on them.
    script = "tests/runtests.py" if pytest is None and folder.text("tests/runtests.py") else None
    if pytest is None and tests:
        listing = ("pyproject.toml", "requirements-dev.txt", "requirements.txt", "setup.py")
        pytest = next((name for name in listing if "pytest" in folder.text(name)), None)
        # unittest would find nothing in a module of plain functions, and call that a pass.
        pytest = pytest or (None if "TestCase" in folder.text(tests) else tests)
    if script:
        yield ["python", script], "test", script
    elif pytest and not ("manage.py" in folder and pytest == tests):
        yield ["pytest"], "test", pytest
    elif "manage.py" in folder:
        yield ["python", "manage.py", "test"], "test", "manage.py"
    elif tests:
        start = ["discover", "-s", tests.partition("/")[0]] if "/" in tests else []
        yield ["python", "-m", "unittest", *start], "test", tests
    if source := configured("ruff", "ruff.toml", ".ruff.toml"):
        yield ["ruff", "check"], "lint", source
    if source := configured("flake8", ".flake8"):
        yield ["flake8"], "lint", source
    if source := configured("black"):
        yield ["black", "--check", "."], "format", source
    if source := configured("mypy", "mypy.ini", ".mypy.ini"):
        has_targets = re.search(r"^(?:files|packages|modules) *=", folder.text(source), re.M)
        yield ["mypy", *([] if has_targets else ["."])], "typecheck", source
    if source := configured("pyright", "pyrightconfig.json"):
        yield ["pyright"], "typecheck", source
    if "manage.py" in folder:
        yield ["python", "manage.py", "runserver"], "dev", "manage.py"


def _test_module(folder: Folder) -> str | None:
    for prefix, place in (("", folder), *((f"{n}/", folder.inner(n)) for n in ("tests", "test"))):
        for name in place or ():
            if name.endswith("_test.py") or fnmatchcase(name, "test_*.py"):
                return prefix + name
    return None


def rust(folder: Folder) -> Package | None:
    if "Cargo.toml" not in folder:
        return None
    source, manifest = folder.at("Cargo.toml"), folder.table("Cargo.toml")
    whole = ("--workspace",) if "workspace" in manifest else ()
    runs: list[tuple[tuple[str, ...], CheckKind]] = [
        (("test", *whole), "test"),
        (("check", *whole), "typecheck"),
    ]
    if folder.first("clippy.toml", ".clippy.toml") or "[lints.clippy]" in folder.text("Cargo.toml"):
        runs.append((("clippy", *whole), "lint"))
    if folder.first("rustfmt.toml", ".rustfmt.toml"):
        runs.append((("fmt", "--all", "--check"), "format"))
    commands = [Check(("cargo", *words), folder.path, kind, source, "rust") for words, kind in runs]
    members = strings(folder.table("Cargo.toml", "workspace").get("members"))
    return Package("rust", folder.path, "cargo", source, commands, members)


def go(folder: Folder) -> Package | None:
    manifest = folder.first("go.mod", "go.work")
    if manifest is None:
        return None
    source, commands = folder.at(manifest), []
    if manifest == "go.mod":
        commands.append(Check(("go", "test", "./..."), folder.path, "test", source, "go"))
        commands.append(Check(("go", "vet", "./..."), folder.path, "lint", source, "go"))
    members = re.findall(r"^\s*(?:use\s+)?\./(\S+)", folder.text("go.work"), re.MULTILINE)
    return Package("go", folder.path, "go", source, commands, members)


def java(folder: Folder) -> Package | None:
    for manager, wrapper, manifests in _JAVA_BUILDS:
        if manifest := folder.first(*manifests):
            # A module is built from the top, where the modules that it depends on are known.
            if sum(bool(outer.first(*manifests)) for outer in folder.outwards()) > 1:
                return None
            argv, source = (
                (f"./{wrapper}" if wrapper in folder else manager, "test"),
                folder.at(manifest),
            )
            check = Check(argv, folder.path, "test", source, "java")
            return Package("java", folder.path, manager, source, [check])
    return None


def make(folder: Folder) -> Package | None:
    makefile = folder.first("GNUmakefile", "makefile", "Makefile")
    if makefile is None:
        return None
    heads = re.findall(r"^(\w[\w -]*):(?!:?=)", folder.text(makefile), re.MULTILINE)
    targets, source = {target for head in heads for target in head.split()}, folder.at(makefile)
    commands = [
        Check(("make", name), folder.path, kind, source, "make")
        for name, kind in _TASKS.items()
        if name in targets
    ]
    return Package("make", folder.path, "make", source, commands) if commands else None


DETECTORS = (node, python, rust, go, java, make)

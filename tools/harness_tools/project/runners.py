"""For each program that runs checks, the arguments that only choose or report.

Anything that loads other code or settings, writes to a chosen place, rewrites the source, or never
ends is left out, and so is anything that nobody thought of.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Operand = Literal["none", "path", "test", "label", "package", "name"]
"""A path; a folder or test file with `::id`; a dotted name; a Go package; a part of a name."""

# The values that a flag takes, as regular expressions.
PATH, FOLDER = "a path in the root", "a folder in the root"
_TEXT = r"[^-@].*"  # some programs read `@file` wherever it stands
_NO_FILE = r"[^-@./][^./]*"  # after a file or a `--`, Node takes a flag's value for another file
_WORD = r"\w[\w.,:+-]*"
_NUMBER = r"\d{1,9}"
_COLOR = "yes|no|auto|always|never|true|false"


@dataclass(frozen=True)
class Runner:
    """One program, or one of its subcommands, and what may follow it."""

    command: str
    """The program, and the subcommand if it has some."""
    operand: Operand
    switches: str = ""
    valued: Mapping[str, str] = field(default_factory=dict)
    """The values that each group of flags takes. One that ends in `=` takes no separate word."""
    optional: Mapping[str, str] = field(default_factory=dict)
    """The same, for flags whose value may be left out."""
    needs: str = ""
    """One of these words must be there, since without it the program would change files."""
    clusters: bool = True
    """It reads `-xv` as `-x -v`, and `-n4` as `-n 4`."""
    keywords: str = ""
    """Further words that may stand anywhere after the command."""
    passes_to: "Runner | None" = None
    """Who reads what follows `--`."""
    sources: tuple[str, ...] = ()
    """The endings of the files that it can be pointed at."""


_PYTHON = (".py", ".pyi")
SCRIPTS = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte")

_PYTEST = Runner(
    "pytest",
    "test",
    "-q -v -x -s -l --quiet --verbose --exitfirst --showlocals --no-showlocals --lf --last-failed "
    "--ff --failed-first --nf --new-first --sw --stepwise --co --collect-only --no-header "
    "--no-summary --disable-warnings --disable-pytest-warnings --full-trace --strict-markers "
    "--runxfail --setup-show --fixtures --markers --no-cov --continue-on-collection-errors",
    {
        "-k -m": _TEXT,
        "-r": "[fEsxXpPaAwN]+",
        "-n --numprocesses": f"auto|logical|{_NUMBER}",
        "-p": "no:(cacheprovider|warnings|randomly)",
        "-W": "(error|ignore|default|always|once)(::[A-Za-z]+)?",  # a dotted name is imported
        "--tb": "auto|long|short|line|native|no",
        "--maxfail --durations --verbosity --timeout": _NUMBER,
        "--capture --show-capture": "fd|sys|no|tee-sys|stdout|stderr|log|all",
        "--log-level --log-cli-level": _WORD,
        "--color": _COLOR,
        "--deselect --ignore": PATH,
    },
    sources=_PYTHON,
)
_UNITTEST = Runner(
    "unittest",
    "label",
    "-v -q -f -b -c --verbose --quiet --failfast --buffer --catch --locals",
    {
        "-k": _TEXT,
        "--durations": _NUMBER,
        "-s --start-directory -t --top-level-directory": FOLDER,
        "-p --pattern": r"[\w*]{0,99}test[\w*]{0,99}\.py",
    },
    keywords="discover",
    sources=_PYTHON,
)
_DJANGO_SWITCHES = (
    "--failfast --keepdb --noinput --no-input --reverse --debug-sql -b --buffer --timing"
)
_DJANGO_VALUED = {
    "-k": _TEXT,
    "-v --verbosity --durations": _NUMBER,
    "--tag --exclude-tag": _WORD,
    "--settings": "test_sqlite",  # the default of Django's own tests
}
_DJANGO_OPTIONAL = {"--parallel": f"auto|{_NUMBER}", "--shuffle": _NUMBER}

_LIBTEST = Runner(
    "",
    "name",
    "-q --quiet --nocapture --no-capture --show-output --exact --ignored --include-ignored --list",
    {"--test-threads": _NUMBER, "--skip": _WORD, "--color": _COLOR, "--format": "pretty|terse"},
)
_CARGO_SWITCHES = (
    "-q -v --quiet --verbose --workspace --all --lib --bins --tests --examples --benches "
    "--all-targets --all-features --no-default-features --release --locked --offline --frozen"
)
_CARGO_VALUED = {
    "-p --package --exclude --bin --test --example": r"\w[\w-]*",
    "-F --features": r"\w[\w,/ -]*",
    "-j --jobs": _NUMBER,
    "--color": _COLOR,
    "--message-format": "human|short|json",
}

_ALL = (
    _PYTEST,
    _UNITTEST,
    *(
        Runner(name, "label", _DJANGO_SWITCHES, _DJANGO_VALUED, _DJANGO_OPTIONAL, sources=_PYTHON)
        for name in ("manage.py test", "tests/runtests.py")
    ),
    Runner(
        "ruff check",
        "path",
        "-q -v -n --quiet --verbose --statistics --no-fix --diff --no-cache",
        {"--select --ignore --extend-select --output-format": _WORD},
        sources=_PYTHON,
    ),
    Runner(
        "flake8",
        "path",
        "-q -v --quiet --verbose --count --statistics --show-source",
        {"--select --ignore --extend-ignore": _WORD, "--max-line-length": _NUMBER},
        sources=_PYTHON,
    ),
    Runner(
        "black",
        "path",
        "-q -v --quiet --verbose --check --diff",
        needs="--check --diff",
        sources=_PYTHON,
    ),
    Runner(
        "mypy",
        "path",
        "-v --verbose --strict --pretty --show-error-codes --show-column-numbers "
        "--no-error-summary --no-color-output --ignore-missing-imports --check-untyped-defs "
        "--no-incremental",
        sources=_PYTHON,
    ),
    Runner("pyright", "path", "--verbose --warnings --outputjson --stats", sources=_PYTHON),
    Runner(
        "jest",
        "path",
        "-i -o --runInBand --verbose --silent --ci --onlyChanged --listTests --findRelatedTests "
        "--runTestsByPath --no-coverage --passWithNoTests --detectOpenHandles --forceExit "
        "--noStackTrace --no-cache --watchAll=false --watch=false --coverage=false",
        {
            "-t --testNamePattern --testPathPattern --testPathPatterns": _TEXT,
            "-w --maxWorkers --testTimeout": f"{_NUMBER}%?",
        },
        {"--bail": _NUMBER},
        clusters=False,
        sources=SCRIPTS,
    ),
    Runner(
        "vitest",
        "path",
        "--run --silent --passWithNoTests --no-color --no-coverage --watch=false --no-watch",
        {
            "-t --testNamePattern": _TEXT,
            "--reporter": "default|verbose|basic|dot|tap|tree",  # any other is a module
            "--project": _WORD,
            "--bail --testTimeout": _NUMBER,
        },
        clusters=False,
        keywords="run",
        sources=SCRIPTS,
    ),
    Runner(
        "mocha",
        "test",
        "-b -i --bail --invert --recursive --exit --no-color --full-trace",
        {
            "-g --grep -f --fgrep": _NO_FILE,
            "-t --timeout": _NUMBER,
            "-R --reporter": "spec|dot|min|list|tap",
        },
        clusters=False,
        sources=SCRIPTS,
    ),
    Runner(
        "node --test",
        "test",
        "--test-only --test-force-exit",
        {
            "--test-name-pattern --test-skip-pattern": _NO_FILE,
            "--test-reporter": "spec|dot|tap",
            "--test-concurrency --test-timeout": _NUMBER,
        },
        clusters=False,
        sources=SCRIPTS,
    ),
    Runner(
        "eslint",
        "path",
        "--quiet --no-color --no-warn-ignored",
        {"--max-warnings": _NUMBER, "-f --format": "stylish|json", "--ext": r"[\w.,]+"},
        clusters=False,
        sources=SCRIPTS,
    ),
    Runner("prettier", "path", "-c -l --check --list-different", needs="-c -l --check"),
    Runner(
        "tsc",
        "path",
        "--noEmit --skipLibCheck --strict",
        optional={"--pretty": "true|false"},
        needs="--noEmit",
        clusters=False,
    ),
    Runner(
        "cargo test",
        "name",
        f"{_CARGO_SWITCHES} --doc --no-run --no-fail-fast",
        _CARGO_VALUED,
        passes_to=_LIBTEST,
    ),
    Runner("cargo check", "none", _CARGO_SWITCHES, _CARGO_VALUED),
    Runner(
        "cargo clippy",
        "none",
        f"{_CARGO_SWITCHES} --no-deps",
        _CARGO_VALUED,
        passes_to=Runner("", "none", valued={"-D -W -A": _WORD}),
    ),
    Runner(
        "cargo fmt",
        "none",
        "-q -v --all --check",
        {"-p --package": _WORD},
        needs="--check",
        passes_to=Runner("", "none", "--check"),
    ),
    Runner(
        "go test",
        "package",
        "-v -short -race -failfast -cover -json -benchmem",
        {"-run -skip -bench -list": _TEXT, "-count -p -parallel -timeout -shuffle -tags": _WORD},
        clusters=False,
        sources=(".go",),
    ),
    Runner("go vet", "package", "-v", {"-tags": _WORD}, clusters=False, sources=(".go",)),
    Runner(
        "mvn test",
        "none",
        "-q -B -o -e -am -ntp -fae -ff --quiet --batch-mode --offline --errors --also-make "
        "--no-transfer-progress --fail-at-end --fail-fast",
        {
            "-Dtest= -Dgroups= -DexcludedGroups=": r"[\w*!][\w*.,#+!/ -]*",
            "-DfailIfNoTests= -Dsurefire.failIfNoSpecifiedTests= -DtrimStackTrace=": "true|false",
            "-pl --projects": r":?\w[\w:/-]*(,:?\w[\w:/-]*)*",
        },
        clusters=False,
    ),
    Runner(
        "gradle test",
        "none",
        "-q -i -s --quiet --info --stacktrace --offline --continue --fail-fast --rerun "
        "--rerun-tasks --no-daemon",
        {"--tests": _TEXT, "--console": "plain"},
        clusters=False,
    ),
)
RUNNERS = {tuple(runner.command.split()): runner for runner in _ALL}

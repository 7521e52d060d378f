"""What rules, presets, guards, layers and grants decide."""

from dataclasses import replace
from datetime import date

import pytest

from harness_policy import Category, Grant, can_allow, decide
from tests.support.policies import FACTS, action, load, verdict

OPEN = '[defaults]\nread = "allow"\nwrite = "allow"\ndelete = "allow"\ncommand = "allow"\n'
CATEGORIES = ["read a", "write a", "delete a", "command x", "commit a", "network h", "external"]


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        ("src/", ["src", "src/a.py", "src/x/y.py"], ["src2/a.py", "lib/src/a.py", "SRC/a.py"]),
        ("./src", ["src/a.py"], ["srcs"]),
        ("*.md", ["README.md", ".md"], ["docs/a.md", "a.md\n", "a.mdx"]),
        ("**/*.md", ["README.md", "docs/x/a.md", "new\nline/a.md"], ["a.txt"]),
        ("**/migrations/", ["migrations/1.py", "app/migrations/1.py"], ["migrations.py"]),
        ("src/**/test_?.py", ["src/test_a.py", "src/x/y/test_b.py"], ["src/test_ab.py"]),
        ("app/[[]id]/", ["app/[id]/page.tsx"], ["app/i/page.tsx"]),
        ("**/*/**", ["a/b"], ["a"]),
        ("[ab]/x", ["a/x", "b/x"], ["c/x"]),
        ("año/", ["año/a", "an\u0303o/a"], ["ano/a"]),
        ("**/.*", [".hidden", "a/.b/c"], [".", "a.b"]),
        ("**", [".", "a", "a/b"], []),
        ("src\\lib\\", ["src/lib/a.py"], ["src/a.py"]),
    ],
)
def test_paths_that_an_allow_rule_matches(project, pattern, matched, missed):
    policy = load(project, f"[[allow]]\ncategory = 'read'\npaths = ['{pattern}']")
    assert [p for p in matched + missed if verdict(policy, f"read {p}") == "allow"] == matched


def test_an_exclusion_holds_within_its_rule_only(project):
    rule = "[[allow]]\ncategory = 'write'\npaths = {}\n"
    narrow = rule.format(["src/", "!src/gen/", "src/gen/keep.py"])
    policy = load(project, narrow)
    found = [verdict(policy, f"write src/{name}") for name in ("a.py", "gen/a.py", "gen/keep.py")]
    assert found == ["allow", "deny", "allow"]
    assert verdict(load(project, narrow + rule.format(["src/"])), "write src/gen/a.py") == "allow"


def test_a_deny_rule_ignores_case_and_sees_both_ends_of_a_link(project):
    policy = load(project, OPEN + "[[deny]]\ncategory = 'read'\npaths = ['private/', 'key/']")
    assert verdict(policy, "read PRIVATE/a") == "deny"
    assert verdict(policy, "read \u212aey/a") == "deny"  # the Kelvin sign
    assert verdict(policy, "read public/a", alias="private/link") == "deny"
    assert verdict(policy, "read private/a", alias="public/link") == "deny"
    policy = load(project, "[[allow]]\ncategory = 'read'\npaths = ['public/']")
    assert verdict(policy, "read other/a", alias="public/link") == "deny"


@pytest.mark.parametrize(
    ("pattern", "argv", "allows", "denies"),
    [
        ("git push ...", "git push", True, True),
        ("git push ...", "git push origin main", True, True),
        ("git push ...", "/usr/bin/git -C . push", False, True),
        ("git push ...", "GIT push", False, True),
        ("git push ...", "git status", False, False),
        ("npm run test", "npm run test --watch", False, True),
        ("npm run test:*", "npm run test:unit", True, True),
        ("npm run test:*", "npm run build", False, False),
        ("pytest ...", "./pytest", False, True),
        ('echo "a b"', "echo 'a b'", True, True),
        ('echo "a b"', "echo a b", False, False),
        ("ls ?", "ls a", False, False),
        ("bin\\check tests\\unit", "bin/check tests/unit", True, True),
    ],
)
def test_allow_is_exact_and_deny_is_generous(project, pattern, argv, allows, denies):
    allowing = load(project, f"[[allow]]\ncommands = ['{pattern}']")
    assert (verdict(allowing, f"command {argv}") == "allow") == allows
    denying = load(project, OPEN + f"[[deny]]\ncommands = ['{pattern}']")
    assert (verdict(denying, f"command {argv}") == "deny") == denies


def test_hosts_tools_and_expiry(project):
    policy = load(
        project,
        "[[allow]]\nhosts = ['*.example.org', 'bücher.example']\ntools = ['web_*']\n"
        "expires = 2030-06-15",
    )
    for host, expected in {
        "Docs.Example.org.": "allow",
        "xn--bcher-kva.example": "allow",
        "example.org": "deny",
        "badexample.org": "deny",
    }.items():
        assert verdict(policy, f"network {host}", tool="web_fetch") == expected
    assert verdict(policy, "network a.example.org", tool="git_fetch") == "deny"
    later = replace(FACTS, today=date(2030, 6, 16))
    assert verdict(policy, "network a.example.org", tool="web_fetch", facts=later) == "deny"
    assert can_allow(policy, Category.NETWORK, "web_fetch", FACTS)
    assert not can_allow(policy, Category.NETWORK, "web_fetch", later)


@pytest.mark.parametrize(
    ("text", "expected", "check", "check_in_sandbox"),
    [
        ("", "deny deny deny deny deny deny deny", "deny", "deny"),
        ("extends = 'read-only'", "allow deny deny deny deny deny deny", "deny", "deny"),
        ("extends = 'ask'", "allow ask ask deny ask deny deny", "ask", "ask"),
        ("extends = 'coding'", "allow allow allow ask ask ask ask", "ask", "allow"),
        ("defaults.command = 'ask'", "deny deny deny ask deny deny deny", "ask", "ask"),
    ],
)
def test_defaults(project, text, expected, check, check_in_sandbox):
    policy = load(project, text)
    assert [verdict(policy, name) for name in CATEGORIES] == expected.split()
    facts = replace(FACTS, checks=[(".", ("pytest",))])
    assert verdict(policy, "command pytest", facts=facts) == check
    facts = replace(facts, sandboxed=True)
    assert verdict(policy, "command pytest", facts=facts) == check_in_sandbox
    assert verdict(policy, "command pytest", facts=facts, cwd="sub") == expected.split()[3]


def test_a_decision_names_its_rule_and_carries_reason_and_network(project):
    text = "[[allow]]\ncommands = ['npm ...']\n\n[[ask]]\ncommands = ['npm install ...']\n"
    policy = load(project, text + "network = true\nreason = 'It downloads.'")
    decision = decide(policy, action("command npm install x"), FACTS)
    assert decision.source == f"[[ask]] at {policy.base.name}:5"
    assert (decision.reason, decision.network) == ("It downloads.", True)
    assert not decide(policy, action("command npm test"), FACTS).network


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(f"read {name}", "deny") for name in (".env", "a/.ENV.local", "k.pem", ".ssh/config")],
        *[(f"read {name}", "deny") for name in (".ssh/example.env", ".env.example/id_rsa")],
        *[(f"read {name}", "allow") for name in (".env.example", "id_rsa.pub", "environment.py")],
        *[(f"{verb} .env", "deny") for verb in ("write", "delete")],
        *[(f"write {name}", "deny") for name in (".git/config", "sub/.GIT/hooks/x", "sub/.git")],
        *[(f"write {name}", "ask") for name in (".vscode/tasks.json", ".github/workflows/ci.yml")],
        *[(f"write {name}", "ask") for name in (".venv/bin/pytest", ".harness-bridge.toml")],
        *[(f"write {name}", "allow") for name in (".gitignore", ".github/README.md", "a..b")],
        *[(f"read {name}", "deny") for name in ("../a", "/etc/passwd", "a/../../b", "..")],
    ],
)
def test_guards_hold_under_an_open_policy_and_any_grant(project, text, expected):
    grants = [Grant.narrowest(action(text))]
    assert verdict(load(project, OPEN), text, grants=grants) == expected


def test_secrets_can_be_added_and_excepted_and_are_created_only_by_asking(project):
    policy = load(project, "secrets = ['config/prod.yml', '*.vault', '!.env.test']\n" + OPEN)
    names = ["config/prod.yml", "x/a.vault", ".env.test", "x/config/prod.yml"]
    assert [verdict(policy, f"read {name}") for name in names] == ["deny", "deny", "allow", "allow"]
    assert verdict(policy, "write .env", creates=True) == "ask"
    assert verdict(policy, "delete big", caution="It cannot be undone.") == "ask"


def test_every_file_of_a_policy_in_use_is_protected(project):
    project.write({"rules/[team].toml": "version = 1\n" + OPEN})
    policy = load(project, None, project_file="extends = 'rules/[team].toml'", trusted=True)
    names = [".harness-bridge.toml", "rules/[team].toml", "rules/other.toml"]
    assert [verdict(policy, f"write {name}") for name in names] == ["deny", "deny", "allow"]


def test_the_base_is_chosen_in_order(project):
    files = {"project_file": "defaults.commit = 'allow'", "user": "defaults.external = 'allow'"}
    assert load(project, "", trusted=True, **files).base.name.endswith("project-policy.toml")
    assert load(project, None, trusted=True, **files).base.name.endswith(".harness-bridge.toml")
    untrusted = load(project, None, **files)
    assert untrusted.base.name.endswith("user.toml")
    assert "harness trust" in untrusted.notices[0]
    assert load(project, None, system=OPEN).base.name == "preset ask"


@pytest.mark.parametrize("layer", ["project_file", "user", "system"])
def test_an_upper_layer_only_tightens(project, layer):
    text = (
        "secrets = ['notes.txt', '!.env']\n[[allow]]\nhosts = ['*']\n[[ask]]\nhosts = ['*']\n"
        "[[ask]]\ncommands = ['make ...']\nnetwork = true\n[[deny]]\ncommands = ['rm ...']"
    )
    policy = load(project, OPEN, **{layer: text})
    for denied in ("read notes.txt", "read .env", "network example.org", "command rm a"):
        assert verdict(policy, denied) == "deny"
    make = action("command make")
    decision = decide(policy, make, FACTS, [Grant.narrowest(make)])
    assert (str(decision.verdict), decision.once_only, decision.network) == ("ask", True, False)


def test_a_grant_answers_an_ask_and_nothing_else(project):
    rule = "[[deny]]\ncategory = 'write'\npaths = ['src/gen/']"
    policy = load(project, f"extends = 'ask'\ndefaults.command = 'ask'\n{rule}")
    grants = [
        *Grant.for_folder([action("write src/a.py"), action("write src/lib/b.py")]),
        Grant.narrowest(action("command echo 'a b'")),
    ]
    for text, expected in {
        "write src/c.py": "allow",
        "write src2/c.py": "ask",
        "delete src/c.py": "ask",
        "write src/gen/c.py": "deny",
        "command echo 'a b'": "allow",
        "command echo a b": "ask",
    }.items():
        assert verdict(policy, text, grants=grants) == expected, text
    assert Grant.for_folder([action("write src/a.py"), action("write b.py")]) == []


def test_a_link_cannot_turn_a_denial_into_an_ask(project):
    policy = load(project, "[[ask]]\ncategory = 'write'\npaths = ['docs/']")
    assert verdict(policy, "write deploy.sh", alias="docs/link") == "deny"
    assert verdict(policy, "write docs/a.md", alias="link") == "ask"
    policy = load(project, OPEN + "[[ask]]\ncategory = 'write'\npaths = ['docs/']")
    assert verdict(policy, "write deploy.sh", alias="docs/link") == "ask"

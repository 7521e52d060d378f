"""What holds for every policy."""

import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st
from pathspec import PathSpec

from harness_policy import Grant, Verdict, can_allow, decide
from harness_policy.patterns import PathPatterns
from tests.support.policies import FACTS, action, load

PATHS = ["a", "src/a.py", "SRC/a.py", "src/gen/b.py", "docs/año.md", ".env", ".vscode/x", "."]
ARGVS = ["git push", "/bin/git -C . push", "git status", "npm install x", "make"]
ACTIONS = [
    *(action(f"{verb} {path}") for verb in ("read", "write", "delete") for path in PATHS),
    *(action(f"read {path}", surveys=True) for path in (".", "src")),
    *(action(f"command {argv}") for argv in ARGVS),
    action("read a", alias="src/gen/link"),
    action("network docs.example.org", tool="web_fetch"),
    action("external", tool="db__query"),
]
VERDICTS = ["allow", "ask", "deny"]


def some(*choices):
    return st.lists(st.sampled_from(choices), min_size=1, max_size=3)


globs = st.tuples(
    some("src/", "src/gen/", "**/*.py", "**", "docs/año.md", ".env", "a"),
    st.sampled_from([[], ["!src/gen/"]]),
).map(lambda pair: pair[0] + pair[1])
tables = st.one_of(
    st.fixed_dictionaries({"category": some("read", "write", "delete"), "paths": globs}),
    st.fixed_dictionaries(
        {"commands": some("git push ...", "git ...", "npm install *", "m*", "/bin/git ...")},
        optional={"network": st.just(True)},
    ),
    st.fixed_dictionaries({"hosts": some("*", "*.example.org", "example.org")}),
    st.fixed_dictionaries({"tools": some("db__*", "web_fetch", "some_tool")}),
)
rules = st.tuples(st.sampled_from(VERDICTS), tables)
documents = st.fixed_dictionaries(
    {
        "rules": st.lists(rules, max_size=8),
        "defaults": st.dictionaries(
            st.sampled_from(["read", "write", "command", "external"]), st.sampled_from(VERDICTS)
        ),
    },
    optional={
        "extends": st.sampled_from(["read-only", "ask", "coding"]),
        "secrets": some("a", "!.env", "*.md", "!*.md"),
    },
)
quick = settings(max_examples=60)


def toml(document):
    tables = {key: value for key, value in document.items() if key != "rules"}
    for verdict, table in document["rules"]:
        kept = {key: table[key] for key in table if (verdict, key) != ("deny", "network")}
        tables.setdefault(verdict, []).append(kept)
    return tomlkit.dumps(tables)


def outcomes(policy, grants=()):
    decisions = (decide(policy, its, FACTS, grants) for its in ACTIONS)
    return [(d.verdict, d.once_only, d.network and d.verdict < Verdict.DENY) for d in decisions]


def assert_no_wider(before, after):
    for grants in ([], [Grant.narrowest(its) for its in ACTIONS]):
        pairs = zip(ACTIONS, outcomes(before, grants), outcomes(after, grants), strict=True)
        for its, old, new in pairs:
            assert new[:2] >= old[:2], its
            assert new[2] <= old[2], its


@quick
@given(documents, st.randoms())
def test_order_never_changes_a_decision(project, document, random):
    shuffled = document | {"rules": random.sample(document["rules"], len(document["rules"]))}
    assert outcomes(load(project, toml(document))) == outcomes(load(project, toml(shuffled)))


@quick
@given(documents, tables)
def test_a_deny_rule_never_widens(project, document, table):
    stricter = document | {"rules": [*document["rules"], ("deny", table)]}
    assert_no_wider(load(project, toml(document)), load(project, toml(stricter)))


@quick
@given(documents, documents, st.sampled_from(["system", "user", "project_file"]), st.booleans())
def test_a_layer_never_widens(project, base, upper, layer, trusted):
    layered = load(project, toml(base), trusted=trusted, **{layer: toml(upper)})
    assert_no_wider(load(project, toml(base)), layered)


@quick
@given(st.none() | documents, documents)
def test_an_untrusted_project_file_never_widens(project, user, untrusted):
    user = user and toml(user)
    layered = load(project, None, user=user, project_file=toml(untrusted))
    assert_no_wider(load(project, None, user=user), layered)


@quick
@given(documents)
def test_grants_never_change_a_denial_and_what_can_pass_is_listed(project, document):
    policy = load(project, toml(document))
    granted = outcomes(policy, [Grant.narrowest(its) for its in ACTIONS])
    for its, plain, with_grant in zip(ACTIONS, outcomes(policy), granted, strict=True):
        if plain[0] is Verdict.DENY or plain[1]:
            assert with_grant == plain
        if plain[0] is not Verdict.DENY:
            assert can_allow(policy, its.category, its.tool, FACTS)


@quick
@given(documents)
def test_many_unrelated_rules_change_nothing(project, document):
    unrelated = [
        ("deny", table)
        for number in range(8)
        for table in (
            {"category": ["read", "write", "delete"], "paths": [f"other{number}/"]},
            {"commands": [f"other{number} ..."]},
            {"hosts": [f"other{number}.example"]},
        )
    ]
    large = document | {"rules": document["rules"] + unrelated}
    assert outcomes(load(project, toml(large))) == outcomes(load(project, toml(document)))


def joined(*segments):
    return st.lists(st.sampled_from(segments), min_size=1, max_size=3).map("/".join)


@settings(max_examples=300)
@given(joined("a", "Ab", "**", "*.c", "a?", "[aA]b", "a*c"), joined("a", "ab", "Ab", "a.c", "x"))
def test_paths_match_as_in_gitignore(pattern, path):
    expected = PathSpec.from_lines("gitignore", [f"/{pattern}"]).match_file(path)
    assert PathPatterns([pattern], anchored=True, generous=False).match(path) == expected

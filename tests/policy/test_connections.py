"""The category connect, the preset supervised, and the settings forward and settable."""

import pytest

from harness_policy import Category, Grant, PolicyError, decide, load_policy
from tests.support.policies import FACTS, action, load, verdict

HOST = "connect packages.example.org"
EXACT = "[[allow]]\ncategory = 'connect'\nhosts = ['packages.example.org']\n"


@pytest.mark.parametrize(
    ("preset", "expected"),
    {"read-only": "deny", "ask": "deny", "supervised": "ask", "coding": "ask"}.items(),
)
def test_no_preset_allows_a_connection(project, preset, expected):
    assert verdict(load_policy(project.root, preset), HOST) == expected


def test_supervised_allows_reading_and_asks_about_the_rest(project):
    policy = load_policy(project.root, "supervised")
    verdicts = {str(category): verdict(policy, f"{category} a") for category in Category}
    assert verdicts == dict.fromkeys(verdicts, "ask") | {"read": "allow"}


@pytest.mark.parametrize(
    "released",
    [
        "[[allow]]\nhosts = ['*', 'packages.example.org']",
        "[[allow]]\ncategory = 'network'",
        "[[allow]]\ntools = ['*']",
        "[[ask]]\ntools = ['cmd_run']",
        "[[allow]]\ncommands = ['npm ...']\nnetwork = true",
        "[defaults]\nnetwork = 'allow'\ncommand = 'allow'",
    ],
)
@pytest.mark.parametrize(
    ("base", "expected"),
    {"": "deny", "extends = 'ask'": "deny", "extends = 'coding'": "ask"}.items(),
)
def test_a_released_file_gives_commands_no_connection(project, released, base, expected):
    assert verdict(load(project, f"{base}\n{released}"), HOST, tool="cmd_run") == expected


@pytest.mark.parametrize(
    "rule", ["hosts = ['*.EXAMPLE.org']", "category = 'network'", "tools = ['cmd_*']"]
)
def test_a_deny_rule_for_the_network_covers_connections_from_any_layer(project, rule):
    denial = f"[[deny]]\n{rule}"
    assert verdict(load(project, EXACT), HOST, tool="cmd_run") == "allow"
    for policy in load(project, EXACT + denial), load(project, EXACT, user=denial):
        assert verdict(policy, HOST, tool="cmd_run") == "deny"


def test_a_default_that_denies_the_network_covers_connections_unless_they_have_their_own(project):
    closed = "extends = 'coding'\ndefaults.network = 'deny'\n"
    assert verdict(load(project, closed), HOST) == "deny"
    assert verdict(load(project, closed + "defaults.connect = 'ask'"), HOST) == "ask"
    assert verdict(load(project, closed + EXACT), HOST) == "allow"


def test_a_rule_or_grant_for_one_of_network_and_connect_does_not_open_the_other(project):
    fetch = "network packages.example.org"
    assert verdict(load(project, EXACT), fetch) == "deny"
    grants = [Grant.narrowest(action(fetch))]
    assert verdict(load(project, "extends = 'coding'"), HOST, grants=grants) == "ask"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (EXACT, "allow"),
        ("[[allow]]\ncategory = 'connect'\nhosts = ['*.example.org']", "ask"),
        ("[[allow]]\ncategory = 'connect'", "ask"),
        ("defaults.connect = 'allow'", "ask"),
        ("defaults.connect = 'allow'\n[[allow]]\nhosts = ['packages.example.org']", "ask"),
        (f"defaults.connect = 'allow'\n{EXACT}expires = 2020-01-01", "ask"),
        ("extends = 'coding'", "ask"),
        ("extends = 'ask'", "deny"),
    ],
)
def test_a_private_address_needs_an_exact_rule_or_a_person_who_is_told(project, text, expected):
    decision = decide(load(project, text), action(HOST, is_private=True), FACTS)
    assert str(decision.verdict) == expected
    assert ("is private" in (decision.reason or "")) == (expected == "ask")


def test_a_grant_for_a_public_host_does_not_follow_it_to_a_private_address(project):
    policy = load(project, "extends = 'coding'")
    public, private = (Grant.narrowest(action(HOST, is_private=flag)) for flag in (False, True))
    assert verdict(policy, HOST, grants=[public]) == "allow"
    assert verdict(policy, HOST, grants=[public], is_private=True) == "ask"
    assert verdict(policy, HOST, grants=[private], is_private=True) == "allow"
    assert str(private) == f"{HOST} (at a private address)"


def test_a_server_of_the_run_is_reached_unasked_unless_a_rule_objects(project):
    own = {"is_own_server": True, "is_private": True}
    assert verdict(load(project, "extends = 'coding'"), "network localhost", **own) == "allow"
    assert verdict(load(project, "[[deny]]\nhosts = ['*']"), "network localhost", **own) == "deny"


def test_only_a_settable_variable_is_set_unasked(project):
    text = "commands.settable = ['RUST_LOG']\n[[allow]]\ncommands = ['cargo test']"
    policy = load(project, text, user="commands.settable = ['LD_PRELOAD']")
    listed, other = (("RUST_LOG", "debug"),), (("LD_PRELOAD", "a.so"),)
    assert verdict(policy, "command cargo test", env=listed) == "allow"
    assert verdict(policy, "command cargo test", env=listed + other) == "ask"
    assert verdict(policy, "command cargo run", env=other) == "deny"


@pytest.mark.parametrize(
    "remember", [lambda a: [Grant.narrowest(a)], lambda a: Grant.for_prefix([a])]
)
def test_a_grant_covers_settable_variables_and_those_that_were_shown(project, remember):
    policy = load(project, "extends = 'coding'\ncommands.settable = ['RUST_LOG']")

    def after_yes_to(shown, env):
        grants = remember(action("command cargo test", env=tuple(shown.items())))
        return verdict(policy, "command cargo test", grants=grants, env=tuple(env.items()))

    assert after_yes_to({}, {"RUST_LOG": "debug"}) == "allow"
    assert after_yes_to({"A": "1 2"}, {"A": "1 2"}) == "allow"
    assert after_yes_to({}, {"A": "1"}) == "ask"
    assert after_yes_to({"A": "1"}, {"A": "2"}) == "ask"
    assert after_yes_to({"A": "1"}, {"A": "1", "B": "1"}) == "ask"


def test_ports_and_sockets_are_forwarded_only_by_the_base(project):
    text = "sandbox.forward = [5432, '/run/db/socket', '~/db.sock']"
    assert load(project, text).settings.sandbox.forward == [5432, "/run/db/socket", "~/db.sock"]
    untrusted = load(project, None, project_file=text)
    assert untrusted.settings.sandbox.forward == []
    assert "sandbox.forward" in "".join(load(project, "", user=text).notices)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (f"sandbox.forward = [{entry}]", r"forward\[1\]: .* is neither a port nor a socket")
            for entry in ("'5432'", "0", "65536", "true", "5432.0", "'db.sock'", '"/a\\u0000"')
        ),
        ("sandbox.forward = 5432", r"write \[5432\]"),
        ("commands.settable = ['A=1']", r"settable\[1\]: 'A=1' is not a variable's name"),
        ("commands.settable = ['RUST_*']", "is not a variable's name"),
        ("[[allow]]\ncategory = 'read'\nhosts = ['a.example']", "or write 'connect'"),
        ("[[allow]]\ncategory = 'connect'\nhosts = ['a.example:443']", "is not a host"),
        ("[[allow]]\ncategory = 'connect'\ncommands = ['npm ...']", "commands implies"),
    ],
)
def test_a_mistake_is_named(project, text, message):
    with pytest.raises(PolicyError, match=message):
        load(project, text)

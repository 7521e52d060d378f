"""The categories push, outside and memory, which no released policy file allows unasked."""

import pytest

from harness_policy import PolicyError, load_policy
from tests.support.policies import load, verdict

PUSH = "push git.example.org"
OUTSIDE = "outside /usr/lib/python3.11/os.py"
POWERS = [PUSH, OUTSIDE, "memory a"]


@pytest.mark.parametrize("power", POWERS)
@pytest.mark.parametrize(
    ("preset", "expected"),
    {"read-only": "deny", "ask": "deny", "supervised": "ask", "coding": "ask"}.items(),
)
def test_no_preset_allows_them(project, power, preset, expected):
    assert verdict(load_policy(project.root, preset), power) == expected


@pytest.mark.parametrize("power", POWERS)
@pytest.mark.parametrize(
    "released",
    [
        "[[allow]]\nhosts = ['*']",
        "[[allow]]\ntools = ['*']",
        "[[ask]]\ntools = ['*']",
        "[[allow]]\ncategory = 'read'\npaths = ['**']",
        "[defaults]\nread = 'allow'\nnetwork = 'allow'\ncommit = 'allow'\nwrite = 'allow'",
    ],
)
def test_a_released_file_gains_none(project, power, released):
    assert verdict(load(project, released), power) == "deny"


@pytest.mark.parametrize("power", POWERS)
def test_a_tool_that_is_denied_has_none(project, power):
    assert verdict(load(project, "extends = 'coding'\n[[deny]]\ntools = ['*']"), power) == "deny"


def test_what_denies_the_network_denies_a_push(project):
    allowed = "[[allow]]\ncategory = 'push'\nhosts = ['git.example.org']\n"
    assert verdict(load(project, allowed), PUSH) == "allow"
    assert verdict(load(project, allowed + "[[deny]]\nhosts = ['*.example.org']"), PUSH) == "deny"
    closed = "extends = 'coding'\ndefaults.network = 'deny'\n"
    assert verdict(load(project, closed), PUSH) == "deny"
    assert verdict(load(project, closed + "defaults.push = 'ask'"), PUSH) == "ask"


def test_what_denies_reading_denies_it_outside_too(project):
    closed = "extends = 'coding'\ndefaults.read = 'deny'\n"
    assert verdict(load(project, closed), OUTSIDE) == "deny"
    assert verdict(load(project, closed + "defaults.outside = 'ask'"), OUTSIDE) == "ask"
    opened = "defaults.outside = 'allow'"
    assert verdict(load(project, opened), OUTSIDE) == "allow"
    assert verdict(load(project, opened, user="[[deny]]\ncategory = 'read'"), OUTSIDE) == "deny"


def test_an_untrusted_file_opens_nothing_outside(project):
    opened = "[[allow]]\ncategory = 'outside'\npaths = ['/usr/lib/']"
    assert verdict(load(project, None, project_file=opened), OUTSIDE) == "deny"
    assert verdict(load(project, None, project_file=opened, trusted=True), OUTSIDE) == "allow"


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("category = 'outside'\npaths = ['lib/']", "no full path"),
        ("category = 'outside'\npaths = ['/usr/../etc/']", "no full path"),
        ("category = ['outside', 'read']\npaths = ['/usr/']", "a rule of its own"),
    ],
)
def test_the_paths_of_outside_are_full_paths(project, rule, cause):
    with pytest.raises(PolicyError, match=cause):
        load(project, f"[[allow]]\n{rule}")

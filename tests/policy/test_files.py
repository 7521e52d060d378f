"""Policy files as people write them, and get them wrong."""

import pytest

from harness_policy import PolicyError, load_policy
from tests.support.policies import load, verdict

READ = "[[allow]]\ncategory = 'read'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[default]", "default: unknown key; did you mean 'defaults'?"),
        ("defaults.reed = 'allow'", "did you mean 'read'?"),
        ("defaults.read = 'Allow'", "'Allow' is not known; did you mean 'allow'?"),
        ("[upstreams.a]\ncomand = ['x']", "did you mean 'command'?"),
        ("[upstreams.Bad]\ncommand = ['x']\nnope = 1", "upstreams.Bad.nope: unknown key"),
        ("[allow]\ncategory = 'read'", "write [[allow]], with double brackets"),
        ("[[allow]]\ncategory = 'wirte'", ":2: allow[1].category: 'wirte' is not known"),
        ("[[allow]]\ncategory = ['read', 'wirte']", "'wirte' is not known; did you mean 'write'?"),
        ("[[allow]]\ncategory = []", "use one of: read, write"),
        ("[[allow]]\npaths = ['a']", "paths needs a category"),
        ("[[allow]]\nreason = 'Why not.'", "the rule names nothing"),
        (READ + "paths = 'src/'", "must be a list; write ['src/']"),
        (READ + "paths = []", "the list is empty"),
        (READ + "paths = ['../a']", "leaves the root"),
        (READ + "paths = ['C:\\a']", "leaves the root"),
        (READ + "paths = ['!a']", "put '**' first"),
        (READ + "paths = ['*.{js,ts}']", "braces do not expand"),
        (READ + 'paths = ["src\\tests"]', "write paths with /"),
        (READ + 'paths = ["src\\lib"]', "write paths with /"),
        (READ + "paths = ['ROOT/src/']", "write 'src/'"),
        (READ + "expires = '2030-01-01'", "a date without quotes"),
        (READ + "paths = ['src/']\nmatches = ['lib/a']", "the rule misses 'lib/a'"),
        ("[[deny]]\ncommands = ['rm ...']\nnot_matches = ['/bin/rm a']", "matches '/bin/rm a'"),
        ("[[deny]]\ncommands = ['rm ...']\nnetwork = true", "remove it from this rule"),
        ("[[allow]]\ncommands = ['a | b']", "no shell runs"),
        ("[[allow]]\ncommands = ['a ... b']", "may only come last"),
        ("[[allow]]\ncommands = ['a \"b']", "unclosed quote"),
        ("[[allow]]\nhosts = ['https://example.org']", "is not a host"),
        ("extends = 'codign'", "did you mean 'coding'?"),
        ("extends = 'project-policy.toml'", "extends itself"),
        ('extends = "a\\u0000"', "cannot be a file's name"),
        ("[[deny]]\ncommands = ['git\xa0push ...']", "unusual space '\\xa0'"),
        ("extends =\xa0'ask'", "invisible character '\\xa0'"),
        ("secrets = [", "not valid TOML"),
        pytest.param("secrets = " + "[" * 5000, "nest", id="deep"),
    ],
)
def test_a_fault_is_named_with_its_file_and_fix(project, text, message):
    with pytest.raises(PolicyError) as caught:
        load(project, text.replace("ROOT", str(project.root)))
    assert message in str(caught.value)
    assert "project-policy.toml" in str(caught.value)


@pytest.mark.parametrize("content", [b"", b"version = 2", b"version = '1'", b"version = true"])
def test_the_version_is_required(project, content):
    project.write({"p.toml": content})
    with pytest.raises(PolicyError, match="write version = 1"):
        load_policy(project.root, project.root / "p.toml")


def test_a_broken_upper_layer_stops_the_start(project):
    with pytest.raises(PolicyError, match=r"\.harness-bridge\.toml:2: deny"):
        load(project, "extends = 'coding'", project_file="[[deny]]\npath = ['a']")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_saved_on_windows_loads_the_same(project, encoding):
    text = (
        "version = 1\nextends = 'team\\base.toml'\n"
        "[[deny]]\ncategory = 'write'\npaths = ['src\\gen\\']\n"
        "[commands]\nsearch_path = ['tools\\bin']\n"
    )
    project.write({"team/base.toml": "version = 1\nextends = 'coding'"})
    project.write({"p.toml": text.replace("\n", "\r\n").encode(encoding), "unix.toml": text})
    policy = load_policy(project.root, project.root / "p.toml")
    names = ["src/gen/a", "src/a", "tools/bin/x"]
    assert [verdict(policy, f"write {name}") for name in names] == ["deny", "allow", "ask"]
    assert policy.settings.commands.search_path == ["tools/bin"]
    assert policy.base.digest == load_policy(project.root, project.root / "unix.toml").base.digest


def test_extends_joins_rules_and_overrides_key_by_key(project):
    project.root.with_name("team.toml").write_text(
        "version = 1\nsecrets = ['a']\n[defaults]\nread = 'allow'\nwrite = 'allow'\n"
        "[[deny]]\ncategory = 'read'\npaths = ['c']\n[sandbox]\nmode = 'required'"
    )
    policy = load(
        project,
        "extends = 'team.toml'\nsecrets = ['b']\ndefaults.write = 'ask'\n"
        f"sandbox.readable = ['/opt']\n{READ}paths = ['c']",
    )
    found = [verdict(policy, text) for text in ("read a", "read b", "read c", "read d", "write d")]
    assert found == ["deny", "deny", "deny", "allow", "ask"]
    assert policy.settings.sandbox.mode == "required"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_policy_keeps_the_digest_under_which_users_have_trusted_it(project, encoding, line_end):
    text = "version = 1\nextends = 'coding'\n# café\n".replace("\n", line_end)
    project.write({".harness-bridge.toml": text.encode(encoding)})
    trusted = "e8f958dcb27d228ef34a3fb2f5d91b5ccf6cef0c013c4ac1d912d986a0c14519"
    policy = load_policy(project.root, is_trusted=trusted.__eq__)
    assert verdict(policy, "write a") == "allow"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version = 1\n# caf\xe9\n", "p.toml:2: this is not UTF-8; save the file as UTF-8"),
        (b"\xef\xbb\xbfversion = 1\n#\xe9\n", "p.toml:2: this is not UTF-8; save"),
        ("version = 1 # \u010a\n#".encode("utf-16")[:-1], "p.toml:2: this is not UTF-16"),
    ],
)
def test_a_policy_that_cannot_be_decoded_is_refused_with_its_line(project, content, message):
    project.write({"p.toml": content})
    with pytest.raises(PolicyError, match=message):
        load_policy(project.root, project.root / "p.toml")

"""Editing a user's JSON file: the value changes, and their comments and layout do not."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness_manifests import jsonc

KEYS = ["mcp", "bridge"]
ENTRY = {"command": ["a // b", "/* c */", 'd",}']}

gaps = st.sampled_from(["", " ", "\n  ", "\r\n\t", ' // note, "}\n', " /* note, ] */ "])


@st.composite
def documents(draw, depth=2):
    members = []
    for key in draw(st.lists(st.sampled_from(["a", "mcp", "bridge", "//"]), unique=True)):
        nested = depth and (key == "mcp" or draw(st.booleans()))
        value = draw(documents(depth - 1)) if nested else draw(st.sampled_from(["1", '["x,]",]']))
        members.append(f'{draw(gaps)}"{key}":{draw(gaps)}{value}{draw(gaps)}')
    trailing = "," if members and draw(st.booleans()) else ""
    return f"{{{','.join(members)}{trailing}{draw(gaps)}}}"


def without_ours(document):
    others = {name: value for name, value in document.pop("mcp", {}).items() if name != "bridge"}
    return document, others


@given(documents())
def test_only_the_one_value_changes(text):
    for value in (ENTRY, None):
        changed = jsonc.put(text, KEYS, value)
        assert jsonc.get(changed, KEYS) == value
        assert without_ours(jsonc.loads(changed)) == without_ours(jsonc.loads(text))
        if jsonc.get(text, KEYS) is None:
            assert len(re.findall("note", changed)) == len(re.findall("note", text))


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"a":1}',
        '\ufeff{ // top\r\n\t"a": 1, // why\r\n}',
        '{\n  "mcp": {\n    "x": 1\n  }\n}\n',
    ],
)
def test_taking_it_out_again_restores_every_byte(text):
    assert jsonc.put(jsonc.put(text, KEYS, ENTRY), KEYS, None) == text
    assert jsonc.discard(jsonc.append(text, KEYS, "rule"), KEYS, "rule") == text


def test_strict_json_stays_strict():
    text = jsonc.append('{"rules": ["a"], "last": 1}', ["rules"], "b")
    assert json.loads(jsonc.put(jsonc.discard(text, ["rules"], "a"), ["last"], None)) == {
        "rules": ["b"]
    }


@pytest.mark.parametrize("space", ["\x1f", "\x0c", "\xa0", "\u2028", "\u3000"], ids=ascii)
def test_a_comment_may_hold_any_space(space):
    for text in (f"// a{space}b\n", f'{{/*{space}*/ "a": 1 // {space}\n}}'):
        assert jsonc.get(jsonc.put(text, KEYS, ENTRY), KEYS) == ENTRY


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("\xa0", "Expecting value"),
        ('{"a": ' + "[" * 1_000_000, "nested too deeply"),
        ('{"a": "' + '\\"' * 500_000, "Unterminated string"),
        ("{" + "/* " * 500_000, "Expecting property name"),
        ('{"mcp": {"bridge": 1, "bridge": 2}}', "the key bridge twice"),
        ('{"mcp": {"bridge": 1}, "mcp": {"bridge": 2}}', "the key mcp twice"),
    ],
    ids=["odd space", "deep", "open string", "open comments", "repeated key", "repeated table"],
)
def test_a_faulty_file_is_refused(text, problem):
    with pytest.raises(ValueError, match=problem):
        jsonc.put(text, KEYS, None)

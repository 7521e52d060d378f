"""How the patterns of a policy file apply to a path outside the root."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator

from harness_policy.actions import Action, Category
from harness_policy.anchoring import from_anchor

_PLAIN_FOLDERS = re.compile(r"/(?:[^*?\[/]*(?:/|\Z))*")


def with_home(path: str) -> str:
    """A path with the real place of the home folder for a leading `~/`."""
    return _home() + path[1:] if path.startswith("~/") else path


def full_patterns(patterns: Iterable[str], *, generous: bool) -> Iterator[str]:
    """The patterns of a rule for `outside`, as they start at `/`.

    A generous one also covers where its folders really are. One that allows follows no link,
    since a command could have pointed that anywhere.
    """
    for pattern in patterns:
        sign, body = "!" if pattern[0] == "!" else "", pattern.removeprefix("!").replace("\\", "/")
        if body.startswith("~/"):
            body = glob.escape(_home()) + body[1:]
        yield sign + body
        if generous and (plain := _PLAIN_FOLDERS.match(body)):
            yield f"{sign}{glob.escape(os.path.realpath(plain[0]))}/{body[plain.end() :]}"


def spellings(action: Action, prefix: str, root: str) -> Iterator[Action]:
    """A read outside the root in each form that a rule for `outside` or for `read` may cover."""
    anchor = f"{root}/".removesuffix(prefix)
    for name in action.names:
        if not name.startswith("/"):
            yield Action(Category.READ, action.tool, from_anchor(prefix, name))
            continue
        yield Action(Category.OUTSIDE, action.tool, name)
        if name.startswith(anchor):
            yield Action(Category.READ, action.tool, name.removeprefix(anchor))
        else:  # behind an empty name, only a pattern for any depth finds it
            yield Action(Category.READ, action.tool, f"/{name}")


def from_workspace(root: str, name: str) -> str:
    """One of an action's names as it starts at the root, which is how links' targets are known."""
    return posixpath.relpath(name, root or "/") if name.startswith("/") else name


def _home() -> str:
    return os.path.realpath(os.path.expanduser("~")).rstrip("/")

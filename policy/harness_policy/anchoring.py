"""Translates between the root and the folder above it in which a project's policy file lies.

A `prefix` is the way from that folder down to the root, with its closing slash. It is relative, so
that it holds in a worktree too.
"""

import posixpath
from dataclasses import replace

from harness_policy.actions import Action
from harness_policy.document import Document


def from_anchor(prefix: str, path: str) -> str:
    """A path that starts at the root, as the policy file would name it."""
    if path.startswith("../") or path == ".":
        return posixpath.normpath(prefix + path)
    return prefix + path


def from_root(prefix: str, path: str) -> str:
    """A path of the policy file, as seen from the root. One that starts elsewhere stays."""
    if not prefix or path.startswith(("/", "~", "$")):
        return path
    path, folders = posixpath.normpath(path), prefix.split("/")[:-1]
    parts = [] if path == "." else path.split("/")
    while parts and folders and parts[0] == folders[0]:
        del parts[0], folders[0]
    return "/".join([*(".." for _ in folders), *parts]) or "."


def seen_from_anchor(prefix: str, action: Action, root: str) -> list[Action]:
    """The action in each spelling that a rule of the policy file may use for it."""
    if action.path is not None:
        alias = action.alias and from_anchor(prefix, action.alias)
        return [replace(action, path=from_anchor(prefix, action.path), alias=alias)]
    if not action.argv or "/" not in (program := action.argv[0]):
        return [action]
    anchor, found = f"{root}/".removesuffix(prefix), []
    if not program.startswith("/"):
        program = posixpath.normpath(prefix + program)
    elif root and program.startswith(anchor):
        program, found = posixpath.normpath(program.removeprefix(anchor)), [action]
    else:
        return [action]
    # Without its `./`, a program that lies beside the policy file would pass for one on PATH.
    spellings = [f"./{program}", program] if "/" in program else [f"./{program}"]
    return [*found, *(replace(action, argv=(name, *action.argv[1:])) for name in spellings)]


def with_paths_from_root(prefix: str, settings: Document) -> Document:
    """The settings, with the plain paths in them as seen from the root."""
    commands, sandbox = settings.commands, settings.sandbox
    search_path = [from_root(prefix, path) for path in commands.search_path]
    if "search_path" not in commands.model_fields_set:  # the root's own environments come first
        search_path = [*commands.search_path, *search_path]
    opened = {
        "readable": [from_root(prefix, path) for path in sandbox.readable],
        # No marks protect the rest of a folder that holds the root, such as its `.git`.
        "writable": [
            "." if _holds_root(prefix, path) else from_root(prefix, path)
            for path in sandbox.writable
        ],
    }
    return settings.model_copy(
        update={
            "commands": commands.model_copy(update={"search_path": search_path}),
            "sandbox": sandbox.model_copy(update=opened),
        }
    )


def _holds_root(prefix: str, path: str) -> bool:
    path = posixpath.normpath(path)
    return path == "." or prefix.startswith(f"{path}/")

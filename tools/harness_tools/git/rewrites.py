"""How far the hooks' git has rewritten a checkout, going by the trace that git itself keeps."""

import json
from collections.abc import Iterable, Sequence
from enum import Flag, auto
from pathlib import Path


class Rewrite(Flag):
    """What git commands did that can cost uncommitted work."""

    NONE = 0
    UNSTAGED = auto()
    """Took changes out of the index, and left the files alone."""
    SOME_FILES = auto()
    """Wrote or removed files, in a way that spares what is staged."""
    TRACKED = auto()
    """May have replaced any tracked file, staged or not."""
    UNTRACKED = auto()
    IGNORED = auto()
    ANYTHING = UNSTAGED | SOME_FILES | TRACKED | UNTRACKED | IGNORED


_FROM_COMMITS = frozenset(
    {"am", "bisect", "cherry-pick", "merge", "pull", "rebase", "revert", "switch"}
    | {"merge-file", "merge-index", "merge-recursive", "sparse-checkout"}
)
_STASH_ALONE = ("create", "store", "list", "show", "drop", "clear")
_EVENTS = tuple(b'{"event":"%b"' % name for name in (b"start", b"def_repo", b"cmd_name"))


def tracing_to(file: Path) -> dict[str, str]:
    """The variables that make every git, however it is found or named, note what it runs."""
    return {"GIT_TRACE2_EVENT": str(file), "GIT_TRACE2_EVENT_BRIEF": "1"}


def read_trace(lines: Iterable[bytes], top: Path) -> Rewrite:
    """What the commands in a trace did at or below `top`. If it is damaged, that is anything."""
    processes: dict[str, dict[str, object]] = {}
    found = Rewrite.NONE
    try:
        for line in lines:
            if line.startswith(_EVENTS):
                event = json.loads(line.decode(errors="surrogateescape"), strict=False)
                processes[event["sid"]] = event | processes.get(event["sid"], {})
    except (ValueError, KeyError, TypeError, RecursionError):
        return Rewrite.ANYTHING
    for process in processes.values():
        match process:
            case {"worktree": str(folder), "name": str(name), "argv": list(argv)}:
                # A stash is judged as a whole: it unstages in an index of its own.
                is_step = name != "clean" and "stash/" in str(process.get("hierarchy"))
                if Path(folder).is_relative_to(top) and not is_step:
                    start = argv.index(name) if name in argv else 0
                    found |= _effect(name, [str(word) for word in argv[start + 1 :]])
    if Rewrite.UNSTAGED | Rewrite.SOME_FILES in found:  # the index had no copy to spare
        found |= Rewrite.TRACKED
    return found


def _effect(command: str, words: Sequence[str]) -> Rewrite:
    names_paths = "--" in words or "." in words
    words = words[: words.index("--")] if "--" in words else words

    def has(letters: str, *names: str) -> bool:
        return any(
            word.startswith(names) if word.startswith("--") else set(word) & set(letters)
            for word in words
            if word.startswith("-")
        )

    match command:
        case "stash":
            return Rewrite.NONE if words and words[0] in _STASH_ALONE else Rewrite.TRACKED
        case "clean" if not has("n", "--dry-run"):
            return Rewrite.UNTRACKED | Rewrite.IGNORED if has("xX") else Rewrite.UNTRACKED
        case "reset":
            return Rewrite.TRACKED if has("", "--h", "--me", "--k") else Rewrite.UNSTAGED
        case "read-tree":
            return Rewrite.TRACKED if has("u") else Rewrite.UNSTAGED
        case "checkout":  # any other word before `--` may name a commit
            is_from_index = names_paths and all(w == "." or w.startswith("-") for w in words)
            return Rewrite.SOME_FILES if is_from_index else Rewrite.TRACKED
        case "restore" if has("S", "--st") and not has("W", "--w"):
            return Rewrite.UNSTAGED
        case "restore":
            return Rewrite.TRACKED if has("sS", "--s") else Rewrite.SOME_FILES
        case "checkout-index" if not has("", "--prefix", "--temp"):
            return Rewrite.TRACKED  # its index would not tell which files
        case "apply" if not has("", "--check", "--cached"):
            return Rewrite.TRACKED if has("R", "--rev") else Rewrite.SOME_FILES
        case "rm" | "mv":
            return Rewrite.UNSTAGED if has("", "--cached") else Rewrite.SOME_FILES
        case _:
            return Rewrite.TRACKED if command in _FROM_COMMITS else Rewrite.NONE

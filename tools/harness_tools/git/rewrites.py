"""How far the hooks' git has rewritten a checkout, going by the trace that git itself keeps."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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
_KEEP_INDEX = re.compile(r"--keep-index|-[aqu]*k[amqu]*")
_EVENTS = tuple(b'{"event":"%b"' % name for name in (b"start", b"def_repo", b"cmd_name", b"exit"))


@dataclass(frozen=True)
class _Command:
    """One run of git."""

    name: str
    words: Sequence[str]
    has_succeeded: bool
    is_step_of_stash: bool


def tracing_to(file: Path) -> dict[str, str]:
    """The variables that make every git, however it is found or named, note what it runs."""
    return {"GIT_TRACE2_EVENT": str(file), "GIT_TRACE2_EVENT_BRIEF": "1"}


def read_trace(lines: Iterable[bytes], top: Path, *, was_reset: bool) -> Rewrite:
    """What the commands in a trace did at or below `top`. If it is damaged, that is anything.

    `was_reset` is known by other means, since a git may have been started without our variables.
    """
    try:
        commands = _commands(lines, top)
    except (ValueError, KeyError, TypeError, RecursionError):
        return Rewrite.ANYTHING
    is_explained = any(command.name in ("reset", "stash") for command in commands)
    found = Rewrite.TRACKED if was_reset and not is_explained else Rewrite.NONE
    for command in commands:
        if command.name != "stash" and not command.is_step_of_stash:
            found |= _effect(command.name, command.words)
    stashes = [c for c in commands if c.name == "stash" and not c.is_step_of_stash]
    stashed = _effect_of_stashes(stashes)
    found |= stashed
    if Rewrite.UNSTAGED in found and found != Rewrite.UNSTAGED:  # the index had no copy to spare
        found |= Rewrite.TRACKED
    for command in commands:
        if command.name == "clean" and stashed & ~Rewrite.UNSTAGED:  # a step of `git stash -u`
            found |= _effect(command.name, command.words)
    return found


def _commands(lines: Iterable[bytes], top: Path) -> list[_Command]:
    processes: dict[str, dict[str, object]] = {}
    for line in lines:
        if line.startswith(_EVENTS):
            event = json.loads(line.decode(errors="surrogateescape"), strict=False)
            processes[event["sid"]] = event | processes.get(event["sid"], {})
    commands = []
    for process in processes.values():
        match process:
            case {"worktree": str(folder), "name": str(name), "argv": list(argv)}:
                if Path(folder).is_relative_to(top):
                    start = argv.index(name) if name in argv else 0
                    words = [str(word) for word in argv[start + 1 :]]
                    is_step = "stash/" in str(process.get("hierarchy"))
                    commands.append(_Command(name, words, process.get("code") == 0, is_step))
    return commands


def _effect_of_stashes(commands: Iterable[_Command]) -> Rewrite:
    """A stash that is popped in full has cost nothing, though its changes may now be unstaged."""
    left, worst, was_tampered_with = 0, Rewrite.NONE, False
    for command in commands:
        match command.words:
            case ["create" | "list" | "show", *_]:
                pass
            case ["store" | "drop" | "clear", *_]:
                was_tampered_with = True
            case ["pop", *_] if command.has_succeeded:
                left, worst = left - 1, worst | Rewrite.SOME_FILES
            case ["pop" | "apply" | "branch", *_]:
                return Rewrite.TRACKED
            case words:
                keeps_staged = command.has_succeeded and any(map(_KEEP_INDEX.fullmatch, words))
                left += 1
                worst |= Rewrite.SOME_FILES if keeps_staged else Rewrite.TRACKED
    return worst if left or was_tampered_with or not worst else Rewrite.UNSTAGED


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
        case "apply" | "update-index" if has("", "--cache", "--index-info", "--force-remove"):
            return Rewrite.UNSTAGED
        case "apply" if not has("", "--check"):
            return Rewrite.TRACKED if has("R", "--rev") else Rewrite.SOME_FILES
        case "rm" | "mv":
            return Rewrite.UNSTAGED if has("", "--cached") else Rewrite.SOME_FILES
        case _:
            return Rewrite.TRACKED if command in _FROM_COMMITS else Rewrite.NONE

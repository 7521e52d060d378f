"""Collects instructions: files such as AGENTS.md, folders of rules, and what those import."""

import hashlib
import os
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from harness_policy.patterns import PathPatterns
from harness_tools.errors import ToolError
from harness_tools.project.documents import Document, Documents, Name, shown
from harness_tools.project.front_matter import one_line, split_front_matter
from harness_tools.project.imports import mentioned_paths
from harness_tools.project.rules import condition, without_condition
from harness_tools.results import clip, count

_MAX_TOTAL_BYTES = 128 * 1024
_MAX_READS = 300
_MAX_IMPORT_DEPTH = 5
_MAX_DESCRIPTION = 200
_MIN_USEFUL_BYTES = 1024
_PROSE = (".md", ".mdc", ".markdown", ".txt", ".rst")


@dataclass(frozen=True)
class Instruction:
    """The text of one file, as the model gets it."""

    place: Name
    text: str
    subject: str
    """What it is about: a folder, or the path that a rule matched. `.` for the whole project."""
    is_cut: bool
    digests: tuple[str, str]
    """Whoever knows either has been given this file, or a copy of it for the same subject."""


@dataclass(frozen=True)
class PathRule:
    """A rule that is not given until the model works on one of its paths."""

    name: Name
    folder: str
    """Where the patterns start."""
    patterns: PathPatterns

    def covers(self, path: str) -> bool:
        prefix = "" if self.folder == "." else f"{self.folder}/"
        return path.startswith(prefix) and self.patterns.match(path.removeprefix(prefix))


class Collector:
    """Reads one batch of instructions, each text once and within the limits. It may wait.

    Args:
        known: The digests of what the model has already.
        max_bytes: For one file, as is `max_lines`.
    """

    def __init__(
        self, documents: Documents, known: Collection[str], max_bytes: int, max_lines: int
    ) -> None:
        self.instructions: list[Instruction] = []
        self.path_rules: list[PathRule] = []
        self.unread: list[str] = []
        """A line for each file that the model may want to read by itself."""
        self.problems: list[str] = []
        """For the user: what was cut or left out, and why."""
        self._documents, self._known = documents, set(known)
        self._max_bytes, self._max_lines = max_bytes, max_lines
        self._room, self._reads = _MAX_TOTAL_BYTES, 0
        self._taken: set[Name] = set()

    def add_files(self, names: Iterable[Name], subject: str) -> None:
        """Take those that exist. `AGENTS.override.md` stands in for the `AGENTS.md` beside it."""
        present = [name for name in names if self._documents.exists(name)]
        replaced = {"".join(str(n).rsplit(".override", 1)) for n in present if _overrides(n)}
        for name in present:
            if str(name) not in replaced and (document := self._read(name)):
                self._take(name, document, subject)

    def add_rules(self, rules: Name, folder: str) -> None:
        """Take the rules that always apply in `folder`, and note the others."""
        try:
            names = self._documents.below(rules)
        except ToolError as error:
            self._leave_out(error.message)
            return
        for name in names:
            if document := self._read(name):
                self._add_rule(name, document, folder)

    def _add_rule(self, name: Name, document: Document, folder: str) -> None:
        entries, _ = split_front_matter(document.text)
        try:
            applies = condition(entries)
        except ValueError as error:
            self.problems.append(f"{shown(name)} applies to all paths, because {error}.")
            applies = "always"
        if isinstance(applies, PathPatterns):
            self.path_rules.append(PathRule(name, folder, applies))
        elif applies == "on request" and isinstance(document.place, str):
            description = clip(one_line(entries, "description"), _MAX_DESCRIPTION)
            self.unread.append(f"{shown(document.place)}: {description or 'a rule'}")
        else:
            self._take(name, document, folder)

    def _read(self, name: Name) -> Document | None:
        self._reads += 1
        if self._reads > _MAX_READS:
            if self._reads == _MAX_READS + 1:
                self._leave_out(f"Only {_MAX_READS} files are read, up to {shown(name)}.")
            return None
        try:
            return self._documents.read(name)
        except ToolError as error:
            self._leave_out(error.message)
        except OSError as error:
            self._leave_out(f"{shown(name)}: {error.strerror}.")
        return None

    def _take(self, name: Name, document: Document, subject: str, depth: int = 0) -> None:
        whole = without_condition(document.text)
        if document.place in self._taken or not whole:
            return
        self._taken.add(document.place)
        digests = _digest(document.place, whole), _digest(subject, whole)
        if self._known.isdisjoint(digests):
            if self._room < _MIN_USEFUL_BYTES:
                self._leave_out(f"{shown(name)} is past {_MAX_TOTAL_BYTES // 1024} kB in all.")
                if isinstance(document.place, str):
                    self.unread.append(f"{shown(document.place)}: there was no room for it here")
                return
            text = self._fitting(whole)
            if is_cut := document.is_cut or text != whole:
                lines = count(text.count("\n") + 1, "line")
                self.problems.append(f"{shown(name)} is too long, so it was cut after {lines}.")
            self._known.update(digests)
            self.instructions.append(Instruction(document.place, text, subject, is_cut, digests))
        for mention in mentioned_paths(whole):
            self._import(mention, name, document.place, subject, depth + 1)

    def _fitting(self, text: str) -> str:
        lines = clip(text, min(self._max_bytes, self._room)).split("\n")
        kept = "\n".join(lines[: self._max_lines])
        self._room -= len(kept.encode())
        return kept

    def _import(self, mention: str, name: Name, place: Name, subject: str, depth: int) -> None:
        candidates = (its for path in _spellings(mention) for its in _candidates(path, name, place))
        target = next(filter(self._documents.exists, candidates), None)
        if target is None:
            if mention.endswith(".md"):  # anything else is more likely a package or a person
                self._leave_out(f"{shown(name)} imports {shown(mention)}, which does not exist.")
        elif depth > _MAX_IMPORT_DEPTH:
            self._leave_out(f"{shown(target)} is over {_MAX_IMPORT_DEPTH} imports deep.")
        elif isinstance(target, Path) and not target.name.lower().endswith(_PROSE):
            # No list of secrets knows every file of logins in a home folder.
            self._leave_out(f"{shown(target)} is outside the root, and is not Markdown or text.")
        elif document := self._read(target):
            self._take(target, document, subject, depth)

    def _leave_out(self, reason: str) -> None:
        self.problems.append(f"Instructions were left out. {reason}")


def _overrides(name: Name) -> bool:
    return str(name).endswith(".override.md")


def _spellings(mention: str) -> list[str]:
    """An import as written, and as meant by someone on Windows or with other Unicode accents."""
    slashed = mention.replace("\\", "/")
    forms = unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)
    return list(dict.fromkeys([mention, *forms]))


def _candidates(mention: str, name: Name, place: Name) -> list[Name]:
    """Where an import may be: beside the file, beside the link to it, or else in the root."""
    path = os.path.expanduser(mention) if mention.startswith("~/") else mention
    beside = [os.path.normpath(os.path.join(os.path.dirname(file), path)) for file in (place, name)]
    if isinstance(place, Path):
        return list(map(Path, dict.fromkeys(beside)))
    return list(dict.fromkeys([*beside, path]))


def _digest(owner: Name, text: str) -> str:
    return hashlib.sha256(os.fsencode(owner) + b"\0" + text.encode()).hexdigest()[:16]

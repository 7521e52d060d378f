"""Gives a launched model its instructions: some at the start, the rest as it gets to them."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import anyio

from harness_bridge.base.environment import Environment
from harness_bridge.events import Notice
from harness_bridge.gate.instruction_places import collect_folder, collect_users, users_folders
from harness_bridge.gate.policy_checker import PolicyChecker
from harness_bridge.gate.turn import Turn
from harness_policy import Action, Category
from harness_tools.project import documents
from harness_tools.project.documents import Documents, shown
from harness_tools.project.instructions import Collector, Instruction, PathRule
from harness_tools.results import MAX_BYTES, MAX_LINES, Result, clip, valid_unicode
from harness_tools.sandbox.inventory import UNENTERED
from harness_tools.workspace.paths import Workspace

logger = logging.getLogger(__name__)

_ON_FILES = (Category.READ, Category.WRITE, Category.DELETE)
_MAX_ACTIONS = 50
_MAX_PROBLEMS = 20
# What comes later has to fit into a result.
_LATER_BYTES, _LATER_LINES = 20 * 1024, 1_500
_LIST_BYTES = 4 * 1024
_HOST = "/host"
"""Stands for a place. No file has it: the project's are relative, and the user's are a `Path`."""


class Instructions:
    """What one turn's model has been given, and what it has yet to get."""

    def __init__(
        self,
        turn: Turn,
        workspace: Workspace,
        checker: PolicyChecker,
        environment: Environment,
        hosts: str = "",
    ) -> None:
        """`hosts` is the host's own section, which comes first."""
        self.opening = ""
        """What holds everywhere, for the briefing."""
        self.news = ""
        """The part of `opening` that the conversation so far does not hold."""
        self.names: tuple[str, ...] = ()
        """The files in `opening`."""
        self.problems: Sequence[str] = ()
        """What is missing from `opening`, for the user."""
        self._turn, self._workspace, self._checker = turn, workspace, checker
        self._environment = environment
        digest = hashlib.sha256(hosts.encode()).hexdigest()[:16]
        self._hosts = [Instruction(_HOST, hosts, ".", False, (digest, digest))] if hosts else []
        self._known = {digest for its in turn.state.given_instructions.values() for digest in its}
        self._new: Sequence[Instruction] = ()
        self._opening: Sequence[Instruction] = ()
        self._folders = {"."}
        self._path_rules: list[PathRule] = []
        self._waiting: list[Instruction] = []
        self._lock = anyio.Lock(fast_acquire=True)

    async def load(self) -> None:
        """Read what holds everywhere."""

        def collect(collector: Collector) -> None:
            collect_users(collector, self._environment)
            collect_folder(collector, ".")

        earlier = set(self._known)
        found = await self._collect(collect, set(), documents.MAX_BYTES, documents.MAX_BYTES)
        self._opening = [*self._hosts, *found.instructions]
        self.names = tuple(valid_unicode(shown(its.place)) for its in found.instructions)
        self.problems = _first_few(found.problems)
        sections = [*map(_section, self._opening), _listed(found.unread, documents.MAX_BYTES)]
        self.opening = "\n\n".join(filter(None, sections))
        self._new = [its for its in self._opening if earlier.isdisjoint(its.digests)]
        self.news = "\n\n".join(map(_section, self._new))

    def send_news_with_results(self) -> None:
        """For an interface, where we cannot put `news` before a prompt."""
        self._waiting += self._new

    async def start_over(self) -> None:
        """The model has begun a new conversation, which holds only the briefing."""
        async with self._lock:
            self._known, self._folders, self._path_rules, self._waiting = set(), {"."}, [], []
            await self.load()

    def note_briefed(self) -> None:
        """Record that the harness has started, and so has all of `opening`."""
        self._note(*self._opening)

    def _note(self, *given: Instruction) -> None:
        self._turn.note_instructions({valid_unicode(str(its.place)): its.digests for its in given})

    async def add_to(self, result: Result, actions: Sequence[Action]) -> Result:
        """A call's result, followed by the instructions for where it is the first to work."""
        folders, files = _workplaces(actions)
        async with self._lock:
            try:
                unread = await self._look(folders, files)
            except Exception:  # the call has had its effect, and the model must hear of that
                logger.exception("Instructions could not be read")
                return result
            if not (self._waiting or unread):
                return result
            return replace(result, text=self._deliver(result.text, files, unread))

    async def _look(self, folders: Sequence[str], files: Sequence[str]) -> list[str]:
        """Queue what has become due. A place that was seen before costs no call to the disk."""
        unread: list[str] = []

        async def queue(collect: Callable[[Collector], None]) -> None:
            found = await self._collect(collect, self._known, _LATER_BYTES, _LATER_LINES)
            self._waiting += found.instructions
            unread.extend(found.unread)
            for problem in _first_few(found.problems):
                self._turn.emit(Notice(text=problem))

        def collect_folders(collector: Collector) -> None:
            for folder in new:
                collect_folder(collector, folder)

        def collect_rules(collector: Collector) -> None:
            for rule, file in due.items():
                collector.add_files([rule.name], file)

        if new := [folder for folder in folders if folder not in self._folders]:
            await queue(collect_folders)
            self._folders.update(new)
        if due := {rule: file for rule in self._path_rules for file in files if rule.covers(file)}:
            await queue(collect_rules)
            self._path_rules = [rule for rule in self._path_rules if rule not in due]
        return unread

    async def _collect(
        self, collect: Callable[[Collector], None], known: set[str], max_bytes: int, max_lines: int
    ) -> Collector:
        await self._checker.refresh([Category.READ])
        outside = self._checker.users_reader(lambda: users_folders(self._environment))
        readable = Documents(self._workspace, self._checker.reader("fs_read"), outside)
        collector = Collector(readable, known, max_bytes, max_lines)
        await anyio.to_thread.run_sync(collect, collector)
        self._known.update(digest for its in collector.instructions for digest in its.digests)
        self._path_rules += collector.path_rules
        return collector

    def _deliver(self, text: str, files: Sequence[str], unread: Sequence[str]) -> str:
        """Add all that fits in this result. The rest waits for the next."""
        own, waiting, self._waiting = text, self._waiting, []
        for instruction in waiting:
            if not (instruction.place in files and _is_shown(instruction, own)):
                if not _fits(longer := f"{text}\n\n{_section(instruction)}"):
                    self._waiting.append(instruction)
                    continue
                text, name = longer, _name(instruction)
                self._turn.emit(Notice(text=f"Gave the model the instructions in {name}."))
            self._note(instruction)
        notes = [_listed(unread, _LIST_BYTES)] if unread else []
        if names := ", ".join(map(_name, self._waiting)):
            notes.append(f"[Instructions that come with the next short result: {clip(names, 300)}]")
        for note in notes:
            text = longer if _fits(longer := f"{text}\n\n{note}") else text
        return valid_unicode(text)


def _workplaces(actions: Sequence[Action]) -> tuple[list[str], list[str]]:
    """The folders in which a call works, the outermost first, and its files."""
    folders: dict[str, None] = {}
    files = []
    for path, is_folder in _places(actions[:_MAX_ACTIONS]):
        parts = PurePosixPath(path).parts
        if UNENTERED.isdisjoint(parts):  # a dependency's instructions are for its own developers
            ends = range(1, len(parts) + is_folder)
            folders |= dict.fromkeys("/".join(parts[:end]) for end in ends)
            if not is_folder:
                files.append(path)
    return list(folders), files


def _places(actions: Sequence[Action]) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is a folder. A change of branch touches much, and is no work."""
    for action in actions:
        if action.category is Category.COMMAND:
            yield action.cwd, True
        elif action.path and action.category in _ON_FILES and not action.tool.startswith("git_"):
            yield action.path, action.surveys


def _name(instruction: Instruction) -> str:
    is_hosts = instruction.place == _HOST
    return "the host's settings" if is_hosts else valid_unicode(shown(instruction.place))


def _section(instruction: Instruction) -> str:
    if instruction.place == _HOST:
        return instruction.text
    is_users = isinstance(instruction.place, Path)
    subject = "" if instruction.subject == "." else f" for {shown(instruction.subject)}"
    owner = "The user's" if is_users else "The project's"
    text = f"{owner} instructions{subject}, from {shown(instruction.place)}:\n\n{instruction.text}"
    if not instruction.is_cut:
        return text
    return (
        f"{text}\n[Cut here.]" if is_users else f"{text}\n[Cut here. Read the rest with fs_read.]"
    )


def _listed(unread: Sequence[str], max_bytes: int) -> str:
    heading = (
        "More of the project's instructions. Read one with fs_read when it concerns your task:"
    )
    return clip("\n- ".join([heading, *unread]), max_bytes) if unread else ""


def _is_shown(instruction: Instruction, result: str) -> bool:
    return all(line in result for line in instruction.text.split("\n"))


def _fits(text: str) -> bool:
    return len(valid_unicode(text).encode()) <= MAX_BYTES and text.count("\n") < MAX_LINES


def _first_few(problems: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(map(valid_unicode, problems)))
    if (more := len(distinct) - _MAX_PROBLEMS) > 0:
        distinct[_MAX_PROBLEMS:] = [f"{more:,} more files of instructions were cut or left out."]
    return distinct

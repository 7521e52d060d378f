"""git_log: commits, a line each."""

import os
import re
from collections.abc import Sequence

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.git.omissions import why_empty
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.program import Git, without_userinfo
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    FEW_ITEMS,
    SMALL_TEXT_BYTES,
    offload,
)
from harness_tools.results import PAGE_LINES, Result, clip
from harness_tools.text.paging import Page
from harness_tools.tool import Arguments, Context, Tool, ToolCall

_MAX_TEXT = 1_000
_LOG = ("log", "-z", "--encoding=UTF-8", "--format=%h %as %an%d: %s", "--no-follow")
# Without `--full-diff`, git finds no rename whose other end is outside the path.
_WITH_FILES = (
    *("--raw", "--root", "--relative", "--full-diff", "--find-renames", "-l0"),
    *("--no-ext-diff", "--no-textconv", SUBMODULES_UNENTERED),
)


class LogArguments(Arguments):
    """The arguments of git_log."""

    ref: str = "HEAD"
    path: str = "."
    limit: int = Field(20, ge=1)
    offset: int = Field(0, ge=0, le=10**9)
    grep: str = ""
    author: str = ""
    changed: str = ""


class GitLog(ToolCall):
    """A call of git_log."""

    def __init__(self, arguments: LogArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._texts = [t for t in (arguments.grep, arguments.author, arguments.changed) if t]
        if any(
            len(text) > _MAX_TEXT or re.search("[\0\ud800-\udfff]", text) for text in self._texts
        ):
            raise ToolError("invalid", "Search for at most 1,000 characters of text, without NUL.")
        if "\n" in (arguments.grep.strip() + arguments.author.strip()):
            raise ToolError("invalid", "grep and author match within a line. Give one line.")
        self._place = context.workspace.resolve(arguments.path, follow=False)
        self._limit = min(arguments.limit, PAGE_LINES)
        self._page = Page(arguments.offset, self._limit)
        self.actions = [context.action(Category.READ, self._place, surveys=True)]

    async def apply(self) -> Result:
        repository, arguments = Repository(self._context.workspace.root), self._arguments
        ref = arguments.ref or "HEAD"
        if ref == "HEAD" and await repository.head() is None:
            return Result("There are no commits yet.")
        span = await repository.span(ref)
        # Any path at all makes git leave out merges and empty commits.
        paths = [] if self._place.path == "." and not repository.prefix else [self._place.path]
        texts = {"grep": arguments.grep.strip(), "author": arguments.author.strip()}
        selection = [
            "--extended-regexp",
            *(f"--{option}={_in_any_case(text)}" for option, text in texts.items() if text),
            *("".join(span) if span else await repository.commit(ref), "--", *paths),
        ]
        await (self._add_changing if arguments.changed else self._add)(repository.git, selection)
        if self._page.has_begun or arguments.offset:
            return Result(self._page.text(if_empty="No more commits."))
        note = " The search is for plain text, not a pattern." if self._texts else ""
        return Result(f"No commits match.{note}{why_empty(self._context, paths)}")

    async def _add(self, git: Git, selection: Sequence[str]) -> None:
        offset = self._arguments.offset
        window = f"--skip={offset}", f"--max-count={self._limit + 1}"
        listing = await git.output(*_LOG, *window, *selection)
        self._page.skip(offset if listing else 0)
        lines = listing.split(b"\0")[:-1]
        await offload(all, map(self._offer, lines), unless=len(listing) <= SMALL_TEXT_BYTES)

    async def _add_changing(self, git: Git, selection: Sequence[str]) -> None:
        """Add the commits that add or remove the text in a file that may be read.

        The others leave no trace, not even in the paging: that would tell what a secret holds.
        """
        commit: bytes | None = None
        paths: list[str] = []
        expected = 0

        def take(field: bytes) -> bool:
            nonlocal commit, paths, expected
            if len(paths) < expected:
                paths.append(os.fsdecode(field))
                if commit and len(paths) == expected and self._counts(paths):
                    line, commit = commit, None
                    return self._offer(line)
            elif field.lstrip(b"\n").startswith(b":"):
                paths, expected = [], 2 if field.split()[-1].startswith(b"R") else 1
            else:
                commit = field
            return True

        unfinished, search = b"", f"-S{self._arguments.changed}"
        async with git.stream(*_LOG, *_WITH_FILES, search, *selection) as output:
            async for chunk in output:
                *fields, unfinished = (unfinished + chunk).split(b"\0")
                if not await offload(all, map(take, fields), unless=len(fields) <= FEW_ITEMS):
                    return

    def _counts(self, ends: Sequence[str]) -> bool:
        """Whether a changed file, which has two names if it was renamed, is one to search."""
        within = "" if self._place.path == "." else f"{self._place.path}/"
        is_within = any(f"{path}/".startswith(within) for path in ends)
        return is_within and all(map(self._context.may_read, ends))

    def _offer(self, line: bytes) -> bool:
        return self._page.add(clip(without_userinfo(line.decode(errors="replace")), 500))


def _in_any_case(text: str) -> str:
    """An expression for this text. Git's `-i` knows only ASCII here, and would also bend `-S`."""

    def spell(character: str) -> str:
        forms = dict.fromkeys((character, character.lower(), character.upper()))
        return (
            f"({'|'.join(forms)})"
            if len(forms) > 1
            else re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", character)
        )

    return "".join(map(spell, text))


GIT_LOG = Tool(
    "git_log",
    "List the commits of ref or A..B, newest first. To find one, give plain text: "
    "grep (in the message), author, or changed (which it adds or removes).",
    LogArguments,
    GitLog,
    [Category.READ],
)

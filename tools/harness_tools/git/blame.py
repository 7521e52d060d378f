"""git_blame: a file's lines, under the commits that last changed them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import anyio
from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.git.program import error_output, without_userinfo
from harness_tools.git.repository import Repository
from harness_tools.results import PAGE_LINES, Result, clip
from harness_tools.text.encodings import detect
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted, unquoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall

# The settings could name any file as a list of commits to ignore, and an error would quote it.
_BLAME = ("blame", "--line-porcelain", "--no-textconv", "--no-ignore-revs-file", "--encoding=UTF-8")
_MAX_LINE, _MAX_OFFSET = 500, 10**9


class BlameArguments(Arguments):
    """The arguments of git_blame."""

    path: str
    ref: str | None = None
    offset: int = 1
    limit: int = Field(200, ge=1)


@dataclass(frozen=True, slots=True)
class _Line:
    """A line of the file, with git's headers about its origin."""

    commit: str
    headers: dict[bytes, bytes]
    content: bytes

    @property
    def origin(self) -> str:
        if not self.commit.strip("0"):
            return "Not committed"
        zone = int(self.headers[b"author-tz"])
        ahead = timedelta(hours=int(zone / 100), minutes=zone - int(zone / 100) * 100)
        day = (datetime.fromtimestamp(int(self.headers[b"author-time"]), UTC) + ahead).date()
        said = b"%b: %b" % (self.headers[b"author"], self.headers[b"summary"])
        return (
            f"{self.commit[:12]} {day} {clip(without_userinfo(said.decode(errors='replace')), 200)}"
        )

    @property
    def paths(self) -> list[str]:
        """The file's names in that commit and before it, from the repository's top."""
        names = (self.headers[b"filename"], self.headers.get(b"previous", b"").partition(b" ")[2])
        return [unquoted(os.fsdecode(name)) for name in names if name]


class GitBlame(ToolCall):
    """A call of git_blame."""

    def __init__(self, arguments: BlameArguments, context: Context) -> None:
        self._ref, self._context = arguments.ref, context
        self._first = min(max(arguments.offset, 1), _MAX_OFFSET)
        self._limit = min(arguments.limit, PAGE_LINES)
        place = context.workspace.resolve(arguments.path, follow=not arguments.ref)
        self._path, self.actions = place.path, [context.action(Category.READ, place)]

    async def apply(self) -> Result:
        repository = Repository(self._context.workspace.root)
        commit = await repository.commit(self._ref or "HEAD")
        span = f"-L{self._first},+{self._limit + 1}"
        done = await repository.git.run(
            *_BLAME, span, *([commit] if self._ref else []), "--", self._path
        )
        if done.code == 0:
            return await anyio.to_thread.run_sync(self._page, done.stdout, repository.prefix)
        said, name = error_output(done), quoted(self._path)
        if short := re.search(r"has only (\d+ lines?)$", said):
            return Result(f"{name} has only {short[1]}.")
        if re.match("fatal: (no such path|Cannot lstat|unsupported file type)", said):
            raise ToolError(
                "not_found",
                f"{name} is not a file that git has in {self._ref or 'the checkout'}. "
                "git_log with `path` shows the commits that have it.",
            )
        raise ToolError("failed", f"git says: {clip(said, 2_000)}\nTell the user.")

    def _page(self, output: bytes, prefix: str) -> Result:
        lines, name = list(_parse(output)), quoted(self._path)
        former = {path for line in lines for path in line.paths if path.startswith(prefix)}
        if not all(self._context.may_read(path.removeprefix(prefix)) for path in former):
            raise ToolError("denied", f"{name} was renamed from a file that the policy hides.")
        encoding = detect(b"\n".join(line.content for line in lines))
        if encoding is None or encoding.wide:
            return Result(f"To git, {name} is a binary file. Use git_log with `path`.")
        page, commit = Page(self._first, self._limit), None
        page.skip(self._first)
        for number, line in enumerate(lines, self._first):
            data = line.content.removeprefix(encoding.bom).removesuffix(b"\r")
            text = data.decode(encoding.codec, "replace")
            if len(text) > _MAX_LINE:
                text = f"{text[:_MAX_LINE]} [line cut]"
            heading = [] if line.commit == commit else [line.origin]
            if not page.add(*heading, f"{number}\t{text}"):
                break
            commit = line.commit
        return Result(page.text(if_empty=f"{name} is empty."))


def _parse(output: bytes) -> Iterator[_Line]:
    commit, headers = "", dict[bytes, bytes]()
    for row in output.split(b"\n")[:-1]:
        key, _, value = row.partition(b" ")
        if row.startswith(b"\t"):
            yield _Line(commit, headers, row[1:])
            commit, headers = "", {}
        elif commit:
            headers[key] = value
        else:
            commit = key.decode()


GIT_BLAME = Tool(
    "git_blame",
    "Learn why code is as it is: the commit behind each line, from line offset.",
    BlameArguments,
    GitBlame,
    [Category.READ],
)

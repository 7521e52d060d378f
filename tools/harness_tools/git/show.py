"""git_show: a commit, or a file as it was in one."""

import anyio
from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.git.comparison import Comparison
from harness_tools.git.program import without_userinfo
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    SMALL_TEXT_BYTES,
    offload,
)
from harness_tools.results import Result, withheld
from harness_tools.text.changes import MAX_EDITABLE_BYTES
from harness_tools.text.encodings import detect, split_lines, without_end
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class ShowArguments(Arguments):
    """The arguments of git_show."""

    ref: str
    path: str = "."
    offset: int = Field(0, ge=0)


class GitShow(ToolCall):
    """A call of git_show."""

    def __init__(self, arguments: ShowArguments, context: Context) -> None:
        self._ref, self._context = arguments.ref, context
        place = context.workspace.resolve(arguments.path, follow=False)
        self._path, self._page = place.path, Page(arguments.offset)
        self.actions = [context.action(Category.READ, place, surveys=True)]

    async def apply(self) -> Result:
        repository = Repository(self._context.workspace.root)
        commit = await repository.commit(self._ref)
        details = await repository.git.output(
            "log", "-1", "--encoding=UTF-8", "--format=%P%n%an <%ae>%n%ai%n%B", commit, "--"
        )
        parents, author, date, message = details.decode(errors="replace").split("\n", 3)
        base = await repository.tree_of(parents.partition(" ")[0] or None)
        changes = Comparison(repository, self._context.may_read, ["diff-tree", "-r", base, commit])
        if self._path != ".":
            match await self._entry(repository, commit):
                case [_, "blob", blob, size]:
                    if not self._context.may_read(self._path) or await changes.hides(self._path):
                        raise ToolError(
                            "denied",
                            f"The policy hides what {quoted(self._path)} holds in this commit.",
                        )
                    return await self._file(repository, blob, int(size))
                case [] if not await self._entry(repository, base):
                    raise ToolError(
                        "not_found",
                        f"{quoted(self._path)} is not in {self._ref}. Try git_log with `path`.",
                    )
        heading = [f"commit {commit}", f"Author: {author}", f"Date: {date}"]
        if " " in parents:
            heading.append(f"Merges: {parents} (the diff is against the first)")
        await offload(self._add_message, heading, message, unless=len(message) <= SMALL_TEXT_BYTES)
        hidden = await changes.write(self._page, [self._path])
        return Result(self._page.text(if_empty="").removesuffix("\n") + withheld(hidden))

    def _add_message(self, heading: list[str], message: str) -> None:
        body = [f"    {line}" for line in without_userinfo(message).strip().split("\n")]
        all(map(self._page.add, [*heading, "", *body, ""]))

    async def _entry(self, repository: Repository, tree: str) -> list[str]:
        """The mode, kind, id and size of what is at the path, or nothing."""
        found = await repository.git.fields("ls-tree", "-z", "--long", tree, "--", self._path)
        return found[0].partition("\t")[0].split() if found else []

    async def _file(self, repository: Repository, blob: str, size: int) -> Result:
        if size > MAX_EDITABLE_BYTES:
            raise ToolError("too_large", f"{quoted(self._path)} is over 16 MB there. Try git_diff.")
        data = await repository.git.output("cat-file", "blob", blob)
        return await anyio.to_thread.run_sync(self._numbered, data)

    def _numbered(self, data: bytes) -> Result:
        if (encoding := detect(data)) is None:
            return Result(f"{quoted(self._path)} is a binary file of {len(data):,} bytes.")
        for number, line in enumerate(split_lines(encoding.decode(data)), 1):
            if not self._page.add(f"{number}\t{without_end(line)}"):
                break
        return Result(self._page.text(if_empty=f"{quoted(self._path)} is empty."))


GIT_SHOW = Tool(
    "git_show",
    "Show a commit with its diff. If path is a file, show its content in that commit instead.",
    ShowArguments,
    GitShow,
    [Category.READ],
)

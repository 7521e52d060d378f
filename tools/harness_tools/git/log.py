"""git_log: commits, a line each."""

from pydantic import Field

from harness_policy import Category
from harness_tools.git.omissions import why_empty
from harness_tools.git.program import without_userinfo
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    SMALL_TEXT_BYTES,
    offload,
)
from harness_tools.results import PAGE_LINES, Result, clip
from harness_tools.text.paging import Page
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class LogArguments(Arguments):
    """The arguments of git_log."""

    ref: str = "HEAD"
    path: str = "."
    limit: int = Field(20, ge=1)
    offset: int = Field(0, ge=0, le=10**9)


class GitLog(ToolCall):
    """A call of git_log."""

    def __init__(self, arguments: LogArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context
        self._place = context.workspace.resolve(arguments.path, follow=False)
        self.actions = [context.action(Category.READ, self._place, surveys=True)]

    async def apply(self) -> Result:
        repository = Repository(self._context.workspace.root)
        ref, offset = self._arguments.ref or "HEAD", self._arguments.offset
        if ref == "HEAD" and await repository.head() is None:
            return Result("There are no commits yet.")
        span = await repository.span(ref)
        limit = min(self._arguments.limit, PAGE_LINES)
        # Any path at all makes git leave out merges and empty commits.
        paths = [] if self._place.path == "." and not repository.prefix else [self._place.path]
        listing = await repository.git.output(
            *("log", "-z", "--encoding=UTF-8", "--format=%h %as %an%d: %s", "--no-follow"),
            *(f"--skip={offset}", f"--max-count={limit + 1}"),
            *("".join(span) if span else await repository.commit(ref), "--", *paths),
        )
        if not listing and not offset:
            return Result("No commits match." + why_empty(self._context, paths))
        is_small = len(listing) <= SMALL_TEXT_BYTES
        return await offload(self._page, listing, limit, unless=is_small)

    def _page(self, listing: bytes, limit: int) -> Result:
        offset = self._arguments.offset
        page = Page(offset, limit)
        page.skip(offset if listing else 0)
        for line in listing.decode(errors="replace").split("\0")[:-1]:
            page.add(clip(without_userinfo(line), 500))
        return Result(page.text(if_empty="No more commits."))


GIT_LOG = Tool(
    "git_log",
    "List the commits of ref or of a range A..B, newest first, 20 unless limit is set.",
    LogArguments,
    GitLog,
    [Category.READ],
)

"""git_diff: uncommitted changes, or changes between commits."""

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.git.comparison import Comparison
from harness_tools.git.omissions import changed_submodules, why_empty
from harness_tools.git.repository import Repository
from harness_tools.process.offloading import (
    FEW_ITEMS,
    FEW_PATHS,
    offload,
)
from harness_tools.results import Result, clip, count, withheld
from harness_tools.text.paging import Page
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context, Tool, ToolCall


class DiffArguments(Arguments):
    """The arguments of git_diff."""

    ref: str | None = None
    """A commit, A..B or A...B."""
    staged: bool = False
    paths: list[str] = Field(default_factory=list, max_length=1_000)
    stat: bool = False
    offset: int = Field(0, ge=0)


class GitDiff(ToolCall):
    """A call of git_diff. It also names the untracked files and submodules that a diff omits."""

    def __init__(self, arguments: DiffArguments, context: Context) -> None:
        self._arguments, self._context = arguments, context

    async def name_actions(self) -> None:
        await offload(self._name_actions, unless=len(self._arguments.paths) <= FEW_PATHS)

    def _name_actions(self) -> None:
        context, paths = self._context, self._arguments.paths or ["."]
        places = [context.workspace.resolve(path, follow=False) for path in paths]
        self._paths = [place.path for place in places]
        self.actions = [context.action(Category.READ, place, surveys=True) for place in places]

    async def apply(self) -> Result:
        repository = Repository(self._context.workspace.root)
        command, page = await self._command(repository), Page(self._arguments.offset)
        comparison = Comparison(repository, self._context.may_read, command)
        notes = withheld(await comparison.write(page, self._paths, stat=self._arguments.stat))
        if not self._arguments.staged and command[0] != "diff-tree":
            notes += await self._untracked(repository) + await self._submodules(repository)
        if not page.has_begun and not notes:
            is_small = len(self._paths) <= FEW_PATHS
            notes = await offload(why_empty, self._context, self._paths, unless=is_small)
        return Result(page.text(if_empty="No changes.") + notes)

    async def _command(self, repository: Repository) -> list[str]:
        ref, staged = self._arguments.ref, self._arguments.staged
        if not ref and not staged:
            return ["diff-files", "--ours"]  # a conflict as an ordinary patch
        if ref and (span := await repository.span(ref)):
            if staged:
                raise ToolError("invalid", "A range holds nothing staged. Leave out `staged`.")
            start, dots, end = span
            if dots == "...":
                start = (await repository.git.run("merge-base", start, end)).stdout.decode().strip()
            if not start:
                raise ToolError("not_found", "The two have no common ancestor here. Use A..B.")
            return ["diff-tree", "-r", start, end]
        base = await (repository.commit(ref) if ref and ref != "HEAD" else repository.head())
        return ["diff-index", *(["--cached"] if staged else []), await repository.tree_of(base)]

    async def _untracked(self, repository: Repository) -> str:
        """A note that names untracked files. Without it, a moved file would seem deleted."""
        options = ["-z", "--others", "--exclude-standard"]
        found = await repository.git.fields("ls-files", *options, "--", *self._paths)
        return await offload(
            self._left_out, found, "untracked file", unless=len(found) <= FEW_ITEMS
        )

    async def _submodules(self, repository: Repository) -> str:
        asked = tuple("" if path == "." else f"{path}/" for path in self._paths)
        changed = await changed_submodules(repository)
        found = [path for path in changed if f"{path}/".startswith(asked)]
        return self._left_out(found, "changed submodule")

    def _left_out(self, found: list[str], noun: str) -> str:
        paths = [quoted(path) for path in found if self._context.may_read(path.rstrip("/"))]
        if not paths:
            return ""
        some = clip(", ".join(paths[:10]), 800) + (", ..." if len(paths) > 10 else "")
        return f"\n[Not in this diff, {count(len(paths), noun)}: {some}]"


GIT_DIFF = Tool(
    "git_diff",
    "Show unstaged changes, staged ones, or those since ref. stat counts lines instead.",
    DiffArguments,
    GitDiff,
    [Category.READ],
)

"""git_fetch: bring a configured remote's branches up to date."""

import re
import time
from functools import partial

import anyio

from harness_policy import Action, Category
from harness_tools.errors import ToolError
from harness_tools.git.configuration import GitConfiguration
from harness_tools.git.porcelain import read_state
from harness_tools.git.program import Git, error_output
from harness_tools.git.repository import Repository
from harness_tools.git.status import FetchTimes, describe_branch
from harness_tools.results import Result, clip
from harness_tools.tool import Arguments, Context, Preview, Tool, ToolCall

_USER, _HOST = r"(?:[^/@?#\\\[\]]*@)?", r"(?:(\w[\w.-]*)|\[([0-9a-fA-F:.]+)\])"
# Narrow on purpose: where git, curl and ssh might each see another host, there is no match.
_URL = re.compile(rf"(?:https?|ssh|git)://{_USER}{_HOST}(?::\d*)?(?:/[^@\[]*)?", re.ASCII)
_SCP_LIKE = re.compile(rf"(?![^@]*:.*@){_USER}{_HOST}:(?!:|//)[^\[]*", re.ASCII)
_LOCAL = re.compile(r"file:///.*|[^:/]*(?:/.*)?")
_OPTIONS = (
    *("--no-prune", "--no-recurse-submodules", "--no-write-fetch-head"),
    "--upload-pack=git-upload-pack",
)


class GitFetchArguments(Arguments):
    """The arguments of git_fetch."""

    remote: str | None = None


class GitFetch(ToolCall):
    """A call of git_fetch: a network action on the host of the remote's URL."""

    def __init__(self, fetched: FetchTimes, arguments: GitFetchArguments, context: Context) -> None:
        self._fetched, self._asked, self._context = fetched, arguments.remote, context

    async def name_actions(self) -> None:
        self._repository = Repository(self._context.workspace.root)
        self._remote = await self._choose_remote()
        self._host = await self._host_of_remote(self._repository.git)
        self.actions = [Action(Category.NETWORK, self._context.tool, host=self._host)]

    async def _choose_remote(self) -> str:
        git = self._repository.git
        configuration = await git.configuration()
        known = [
            name
            for name in configuration.subsections("remote")
            if configuration.get(f"remote.{name}.url") and re.fullmatch(r"\w[\w./-]*", name)
        ]
        branch = await git.line("branch", "--show-current")
        usual = [configuration.get(f"branch.{branch}.remote"), "origin", *known[:1]]
        for name in [self._asked] if self._asked else usual:
            if name is not None and name in known:
                return name
        # What was asked for is not repeated: it may be a URL that holds a password.
        advice = f"Choose from: {', '.join(known)}." if known else "Ask the user to add one."
        raise ToolError("not_found", f"No such remote is configured. {advice}")

    async def _host_of_remote(self, git: Git) -> str:
        _refuse_unusual(await git.configuration(), self._remote)
        url = await git.line("remote", "get-url", "--", self._remote)
        if found := _URL.fullmatch(url) or _SCP_LIKE.fullmatch(url):
            return (found[1] or found[2]).lower()
        if _LOCAL.fullmatch(url):
            return "localhost"
        raise _left_to_the_user(self._remote, "is not a plain http, ssh, git or file address")

    def preview(self) -> Preview:
        return Preview(
            f"fetch {self._remote} from {self._host}",
            f"git fetch {self._remote}\nConnects to {self._host} with your git credentials. "
            "Your branches and files stay as they are.",
        )

    async def apply(self) -> Result:
        git = self._repository.git_with(as_user=True)
        if await self._host_of_remote(git) != self._host:
            raise ToolError("stale", f"{self._remote} has a new address. Repeat the call.")
        # A redirect or a bundle would lead to a host about which nothing was decided.
        direct = ["-c", "http.followRedirects=false", "-c", "fetch.bundleURI="]
        with anyio.move_on_at(self._context.deadline) as waiting:
            done = await git.run(*direct, "fetch", *_OPTIONS, "--", self._remote)
        if waiting.cancelled_caught:
            raise ToolError("timeout", f"{self._host} is too slow. Ask the user to run git fetch.")
        said = clip(await anyio.to_thread.run_sync(error_output, done), 20_000)
        if done.code != 0:
            raise ToolError("failed", f"git says: {said}\nAsk the user to run git fetch.")
        self._fetched[self._remote] = time.strftime("%H:%M:%S %Z")
        branch = describe_branch((await read_state(self._repository)).branch, self._fetched)
        return Result("\n".join([f"Fetched {self._remote}.", *branch, said or "Nothing was new."]))


def _refuse_unusual(configuration: GitConfiguration, remote: str) -> None:
    if configuration.get(f"remotes.{remote}") or configuration.get(f"remote.{remote}.vcs"):
        raise _left_to_the_user(remote, "is also a group of remotes, or needs a helper program")
    for refspec in configuration.values(f"remote.{remote}.fetch"):
        if not re.match(r"$|refs/(?!heads/|stash)[\w-]+/", refspec.partition(":")[2]):
            raise _left_to_the_user(remote, "is set up to overwrite local branches")


def _left_to_the_user(remote: str, reason: str) -> ToolError:
    return ToolError("denied", f"The remote {remote} {reason}. Ask the user to fetch it.")


def git_fetch(fetched: FetchTimes) -> Tool[GitFetchArguments]:
    return Tool(
        "git_fetch",
        "Fetch a configured remote, by default the branch's own. No file or local branch changes.",
        GitFetchArguments,
        partial(GitFetch, fetched),
        [Category.NETWORK],
    )

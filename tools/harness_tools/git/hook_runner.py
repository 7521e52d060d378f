"""Runs the hooks of a commit or a push. As the repository's code, they run as commands do."""

import os
import shutil
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.hooks import Hooks
from harness_tools.git.redirection import Redirection
from harness_tools.git.repository import Repository
from harness_tools.git.staging import CommitIndex, scratch_folder
from harness_tools.git.stand_in import StandIn
from harness_tools.git.uncommitted import UncommittedWork, is_wiped
from harness_tools.process.spawning import Completed, run_program
from harness_tools.results import clip, valid_unicode
from harness_tools.sandbox import Sandbox
from harness_tools.sandbox.hints import hints
from harness_tools.sandbox.overlays import remove
from harness_tools.sandbox.view import View
from harness_tools.text.changes import Change
from harness_tools.text.diffs import readable_diff
from harness_tools.text.quoting import quoted
from harness_tools.tool import Context
from harness_tools.workspace.paths import Workspace

ChangeTracking = Callable[[Context, list[str]], AbstractAsyncContextManager[None]]
"""Records and guards what happens to the workspace in its block, as for any command."""

# The end of a hook's output, with room left for the notes that follow it.
_SHOWN_BYTES, _SHOWN_LINES = 12_000, 800
_MAX_MESSAGE_BYTES = 800_000
_MAX_PACK_BYTES = 64 * 1024 * 1024
# As under git, a hook with no `#!` line is a shell script. Its two streams stay in order.
_AS_GIT_RUNS_IT = ("/bin/sh", "-c", 'exec "$0" "$@" 2>&1')
# Prints the tree of the index and, unless that is the tree $0, a pack of what is new in it.
_EXPORT = """
tree=$(git write-tree) && echo "$tree" || exit
[ "$tree" = "$0" ] || printf '%s\\n^%s\\n' "$tree" "$0" | git pack-objects -q --revs --stdout
"""
_FIXED = (
    "The hooks changed files of this commit, as below. If they failed only because of these fixes, "
    "repeat the call, which commits the files as they are now."
)
_DISCARDED = "[A hook changed git's refs, stash or settings. The repository did not get that.]"
_NOT_PUT_BACK = (
    "[A hook may have taken uncommitted work out of files, and it could not be put back. {} "
    "Tell the user that `harness undo` has what the files held.]"
)
_UNSAFE = "A hook has put uncommitted work at risk. Do not repeat the call."
_NO_NETWORK = "The sandbox gives hooks no network."
_WAY_ON = (
    "If the hook has something to download or install, ask the user to do that once in a terminal "
    "(for pre-commit: `pre-commit install-hooks`), then repeat the call. Or they can run git."
)


@dataclass(frozen=True)
class HookOutput:
    """What the hooks before a commit leave. Nothing of it has been checked."""

    message: bytes
    tree: str
    pack: bytes
    """The objects that `tree` needs beyond the approved one. Empty if it is that one."""


class HookRunner:
    """Runs the hooks of one commit or push in the sandbox, and tracks what they change."""

    def __init__(
        self, hooks: Hooks, sandbox: Sandbox, watching: ChangeTracking, context: Context
    ) -> None:
        self._hooks, self._sandbox, self._context = hooks, sandbox, context
        self._watching, self._repository = watching, Repository(context.workspace.root)
        self._was_stopped = False
        self.restored: set[str] = set()
        """The files that were put back as they were before the hooks."""
        self.report: list[str] = []
        """What the model is told about the hooks, beyond their own output."""

    async def before_commit(
        self,
        stage: CommitIndex,
        tree: str,
        files: Sequence[str],
        message: bytes,
        source: Sequence[str],
    ) -> HookOutput:
        """Run the hooks on an index that holds `tree`, in which `files` are to be committed.

        `source` tells prepare-commit-msg where the message is from.
        Raises `ToolError` unless all of them pass.
        """
        if not self._hooks.digests.keys() - {"post-commit"}:
            return HookOutput(message, tree, b"")
        async with self._standing_in(stage, files) as (folder, way):
            file = folder / "COMMIT_EDITMSG"
            await anyio.to_thread.run_sync(file.write_bytes, message)
            await self._run("pre-commit", [], way)
            await self._run("prepare-commit-msg", [str(file), *source], way)
            await self._run("commit-msg", [str(file)], way)
            # A hook may have left a link here, to a file that it could not read itself.
            with Workspace(folder).open(file.name) as opened:
                message = opened.read(_MAX_MESSAGE_BYTES)
            return HookOutput(message, *await self._export(tree, way))

    async def after_commit(self, commit: str) -> None:
        """Run post-commit. Raises `ToolError` unless it passes."""
        if "post-commit" in self._hooks.digests:
            async with self._at(commit) as way:
                await self._run("post-commit", [], way)

    async def before_push(self, commit: str, arguments: Sequence[str], updates: str) -> None:
        """Run pre-push, which reads `updates`. Raises `ToolError` unless it passes."""
        async with self._at(commit) as way:
            # The hook of Git LFS would need the network. Its objects are sent with the push.
            way = replace(way, env={**way.env, "GIT_LFS_SKIP_PUSH": "1"})
            await self._run("pre-push", arguments, way, os.fsencode(updates))

    @asynccontextmanager
    async def _at(self, commit: str) -> AsyncIterator[Redirection]:
        """How to start a hook that is about a finished commit. Its changes are tracked."""
        if not self._sandbox.active:  # it may be there to tag or to push, and the user has agreed
            async with self._watching(self._context, self.report):
                yield Redirection()
            return
        async with scratch_folder() as private:
            stage = CommitIndex(self._repository, private)
            await stage.fill(commit, (), ())
            async with self._standing_in(stage, ()) as (_, way):
                yield way

    @asynccontextmanager
    async def _standing_in(
        self, stage: CommitIndex, files: Collection[str]
    ) -> AsyncIterator[tuple[Path, Redirection]]:
        """A git folder for hooks, and how to lead them there. Their changes are tracked."""
        repository, sandbox, context = self._repository, self._sandbox, self._context
        work = UncommittedWork(repository, stage, files, context)
        async with scratch_folder() as scratch:
            stand_in = StandIn(repository, scratch)
            view = await command_view(sandbox, repository.top)
            way = await stand_in.create(stage.file, await work.shield(sandbox, view), sandbox, view)
            if sandbox.active:
                way = await anyio.to_thread.run_sync(_with_pre_commit_home, way, sandbox, scratch)
            has_passed = False
            try:
                async with self._watching(context, self.report):
                    await work.begin()
                    yield stand_in.folder, way
                    has_passed = True
            finally:
                with anyio.CancelScope(shield=True):
                    is_safe = await self._put_back(work, stand_in, files, has_passed=has_passed)
                    if await anyio.to_thread.run_sync(stand_in.has_lost_changes):
                        self.report.append(_DISCARDED)
            if not is_safe:
                raise ToolError("failed", _UNSAFE)

    async def _put_back(
        self, work: UncommittedWork, stand_in: StandIn, files: Collection[str], *, has_passed: bool
    ) -> bool:
        """Bring back the work that hooks took out of files, and report the fixes of failed ones.

        Returns whether that succeeded.
        """
        unfinished = () if has_passed else files

        def restore(seen: Mapping[str, Change], paths: set[str]) -> None:
            paths |= {path for path in unfinished if path in seen and is_wiped(seen[path])}
            restored = work.put_back(seen, paths)
            self.restored.update(restored)
            if shown := list(filter(self._context.may_read, restored)):
                names = clip(", ".join(map(quoted, shown)), 1_000)
                self.report.append(f"[Put back as they were before the hooks: {names}.]")
            fixes = [seen[path] for path in unfinished if path in seen]
            if fixes and self.restored.isdisjoint(files):
                self.report += [_FIXED, excerpt(readable_diff(fixes), 6_000)]

        try:
            if seen := await anyio.to_thread.run_sync(work.changes):
                paths = await work.endangered(seen, stand_in, was_stopped=self._was_stopped)
                if self._was_stopped:  # perhaps in the middle of a file
                    paths.update(unfinished)
                await anyio.to_thread.run_sync(restore, seen, paths)
        except ToolError as error:
            self.report.append(_NOT_PUT_BACK.format(error.message))
            return False
        return True

    async def _run(
        self, name: str, arguments: Sequence[str], way: Redirection, stdin: bytes | None = None
    ) -> None:
        """Run a hook if it is there. Raises `ToolError` unless it passes."""
        if name not in self._hooks.digests:
            return
        argv = [*_AS_GIT_RUNS_IT, str(self._hooks.folder / name), *arguments]
        done, view = await self._confined(f"The {name} hook", argv, way, stdin)
        if done.code != 0:
            ending = (done.stdout + done.stderr)[-_SHOWN_BYTES:].decode(errors="replace")
            said = "\n".join(ending.rstrip().split("\n")[-_SHOWN_LINES:])
            if view:
                self.report += await anyio.to_thread.run_sync(self._hints, said, view)
            raise ToolError("failed", f"The {name} hook exited with {done.code}:\n{said}")

    async def _export(self, tree: str, way: Redirection) -> tuple[str, bytes]:
        # In the sandbox too, since the hooks may have told their git to run anything.
        argv = ["/bin/sh", "-c", _EXPORT, tree]
        done, _ = await self._confined("Reading what the hooks staged", argv, way)
        if len(done.stdout) > _MAX_PACK_BYTES:
            raise ToolError("too_large", "The hooks staged over 64 MB. Ask the user to commit.")
        if done.code != 0:
            said = clip(done.stderr.decode(errors="replace").strip(), 2_000)
            raise ToolError("failed", f"A hook left its index unusable. Tell the user:\n{said}")
        staged, _, pack = done.stdout.partition(b"\n")
        return staged.decode(errors="replace"), pack

    async def _confined(
        self, what: str, argv: Sequence[str], way: Redirection, stdin: bytes | None = None
    ) -> tuple[Completed, View | None]:
        top, env = self._repository.top, {"GIT_EDITOR": ":", **way.env}
        self._was_stopped = True  # until it has ended by itself
        with anyio.move_on_at(self._context.deadline):
            confined = await self._sandbox.confine(
                argv, cwd=top, env=env, writable=way.writable, sharing=way.sharing
            )
            done = await run_program(
                confined.argv, cwd=top, env=confined.env, stdin=stdin, max_bytes=_MAX_PACK_BYTES
            )
            self._was_stopped = not 0 <= done.code <= 128
            return done, confined.view
        if self._sandbox.active:  # npm, for one, goes on trying to connect for over a minute
            self.report += [f"[{_NO_NETWORK}]", f"[{_WAY_ON}]"]
        raise ToolError(
            "timeout",
            f"{what} ran out of time and was stopped. Try fewer files, or tell the user.",
        )

    def _hints(self, output: str, view: View) -> list[str]:
        root = self._repository.root
        # What a command is told about the network is of no use here: no rule is about a hook.
        found = list(hints(output, replace(view, network=True), root))
        if found != list(hints(output, view, root)):
            found.append(_NO_NETWORK)
        return [f"[{hint}]" for hint in (*found, _WAY_ON)] if found else []


async def command_view(sandbox: Sandbox, cwd: Path) -> View | None:
    """What a command sees, and so a hook, apart from its git folder."""
    view = (await sandbox.confine(_AS_GIT_RUNS_IT, cwd=cwd)).view
    if view and view.overlays:  # no program will use them
        await anyio.to_thread.run_sync(remove, str(view.overlays.folder))
    return view


def excerpt(text: str, max_bytes: int) -> str:
    """As much of what hooks changed as a result has room for."""
    text = valid_unicode(text).removesuffix("\n")
    shown = "\n".join(clip(text, max_bytes).split("\n")[:400])
    return text if shown == text else f"{shown}\n[Cut here. The git tools show the rest.]"


def _with_pre_commit_home(way: Redirection, sandbox: Sandbox, scratch: Path) -> Redirection:
    """Lead pre-commit to the environments that the user has installed, and to no others.

    Its database names them by their full paths, so a copy of that in a new home is enough.
    """
    (home := scratch / "cache").mkdir()
    if users := sandbox.pre_commit_home:
        with suppress(OSError):
            shutil.copyfile(f"{users}/db.db", home / "db.db")
    env = {**way.env, "PRE_COMMIT_HOME": str(home)}
    return replace(way, env=env, writable=[*way.writable, home])

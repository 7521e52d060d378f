"""A repository on this machine as the target of a push. Its side runs outside the sandbox."""

import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.configuration import SAFE_SETTINGS
from harness_tools.git.hooks import Hooks
from harness_tools.git.program import Git
from harness_tools.git.remotes import left_to_user
from harness_tools.git.repository import Repository
from harness_tools.sandbox.view import Access, View, access_at

_HOOKS = (
    *("pre-receive", "update", "proc-receive"),
    *("reference-transaction", "post-receive", "post-update"),
)
_SETTINGS = (
    *SAFE_SETTINGS,
    ("core.alternateRefsCommand", "true"),
    ("receive.autoGc", "false"),
    ("receive.denyCurrentBranch", "refuse"),  # or it might write the files of a checkout
)
_MAX_LINKS = 40


@dataclass(frozen=True)
class Receiver:
    """A git folder that neither a tool nor a command can have written, and its hooks."""

    folder: Path
    hooks: Hooks

    @classmethod
    async def at(cls, url: str, remote: str, repository: Repository, view: View | None) -> Self:
        """Raises `ToolError` unless it is safe. `view` is what a command sees."""

        def is_writable(folder: Path) -> bool:
            is_opened = view is not None and access_at(folder, view.places) is Access.WRITABLE
            return is_opened or folder.is_relative_to(repository.root)

        def require_untouchable(*paths: Path) -> None:
            if any(_depends_on(is_writable, path) for path in paths):
                reason = "or one of its hooks lies where files can be written in this run"
                raise left_to_user(remote, reason, "push")

        def find() -> Path:
            named = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
            base = repository.top / os.path.expanduser(named)
            for place in (base / ".git", base, Path(f"{base}.git/.git"), Path(f"{base}.git")):
                require_untouchable(place)
                if (place / "HEAD").is_file() and (place / "objects").is_dir():
                    return place.resolve()
            raise ToolError("not_found", f"No git folder is at {remote}'s address. Tell the user.")

        folder = await anyio.to_thread.run_sync(find)
        if folder == await repository.shared_folder():
            raise left_to_user(remote, "is this repository itself", "push")
        git = Git(folder, env={"GIT_DIR": str(folder)}, root=repository.root)
        hooks = await Hooks.configured(await git.configuration(), folder, folder, _HOOKS)
        await anyio.to_thread.run_sync(require_untouchable, *(hooks.folder / n for n in _HOOKS))
        return cls(folder, hooks)

    @property
    def command(self) -> str:
        """For `--receive-pack`. Git would pass it none of our settings, and find the path anew."""
        settings = dict(_SETTINGS)
        if self.hooks.digests:  # they may be there to refuse the push
            settings["core.hooksPath"] = str(self.hooks.folder)
        options = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
        argv = ["git", *options, "receive-pack", str(self.folder)]
        return f"receive() {{ exec {shlex.join(argv)}; }}; receive"


def _depends_on(is_writable: Callable[[Path], bool], path: Path) -> bool:
    """Whether a writable folder holds `path`, or any name or link on the way to it."""
    here, ahead, links = Path("/"), list(path.parts), 0
    while ahead:
        name = ahead.pop(0)
        if name == "..":
            here = here.parent
        elif name != "/" and (is_writable(here) or links > _MAX_LINKS):
            return True
        elif (here / name).is_symlink():
            ahead, links = [*(here / name).readlink().parts, *ahead], links + 1
        else:
            here /= name
    return is_writable(here)

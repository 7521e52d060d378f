"""Where a push really goes, once git has applied `pushurl`, `insteadOf` and `pushInsteadOf`."""

from dataclasses import dataclass, field
from typing import Self

from harness_tools.git.hook_runner import command_view
from harness_tools.git.program import without_userinfo
from harness_tools.git.receiver import Receiver
from harness_tools.git.remotes import host_of, is_same_repository, left_to_user, require_ordinary
from harness_tools.git.repository import Repository
from harness_tools.sandbox import Sandbox
from harness_tools.text.credentials import mask_credentials


@dataclass(frozen=True)
class Destination:
    """The one address that a remote is pushed to."""

    remote: str
    url: str = field(repr=False)
    """It may hold a password."""
    address: str
    """The URL as it may be shown."""
    host: str
    is_tracked: bool
    """Whether it is also fetched from, so that the tracking branches tell what it already has."""
    receiver: Receiver | None
    """Set for a path on this machine."""

    @classmethod
    async def of(cls, repository: Repository, remote: str, sandbox: Sandbox) -> Self:
        """Raises `ToolError` for a remote that is left to the user."""
        git = repository.git
        require_ordinary(await git.configuration(), remote, "push")
        url = await git.line("remote", "get-url", "--push", "--all", "--", remote)
        if "\n" in url:
            raise left_to_user(remote, "has several addresses to push to", "push")
        is_tracked = is_same_repository(url, await git.line("remote", "get-url", "--", remote))
        if host := host_of(url, remote, "push"):
            return cls(remote, url, mask_credentials(without_userinfo(url)), host, is_tracked, None)
        view = await command_view(sandbox, repository.top)
        receiver = await Receiver.at(url, remote, repository, view)
        return cls(remote, url, str(receiver.folder), "localhost", is_tracked, receiver)

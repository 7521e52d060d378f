"""Chooses a configured remote, and tells where its address leads."""

import re
from collections.abc import Iterable

from harness_tools.errors import ToolError
from harness_tools.git.configuration import GitConfiguration

_USER, _HOST = r"(?:[^/@?#\\\[\]]*@)?", r"(?:(\w[\w.-]*)|\[([0-9a-fA-F:.]+)\])"
# Narrow on purpose: where git, curl and ssh might each see another host, there is no match.
_URL = re.compile(rf"(?:https?|ssh|git)://{_USER}{_HOST}(?::\d*)?(/[^@\[]*)?", re.ASCII)
_SCP_LIKE = re.compile(rf"(?![^@]*:.*@){_USER}{_HOST}:(?!:|//)([^\[]*)", re.ASCII)
_LOCAL = re.compile(r"file:///.*|[^:/]*(?:/.*)?")

NO_REDIRECT = ("-c", "http.followRedirects=false")
"""A redirect would lead to a host about which nothing was decided."""


def choose_remote(
    configuration: GitConfiguration, asked: str | None, usual: Iterable[str | None]
) -> str:
    """The remote that was asked for, or else the first of the `usual` ones that exists."""
    known = [
        name
        for name in configuration.subsections("remote")
        if configuration.get(f"remote.{name}.url") and re.fullmatch(r"\w[\w./-]*", name)
    ]
    for name in [asked] if asked else [*usual, "origin", *known[:1]]:
        if name is not None and name in known:
            return name
    # What was asked for is not repeated: it may be a URL that holds a password.
    advice = f"Choose from: {', '.join(known)}." if known else "Ask the user to add one."
    raise ToolError("not_found", f"No such remote is configured. {advice}")


def require_ordinary(configuration: GitConfiguration, remote: str, verb: str) -> None:
    """Refuse a remote with which git would do more than talk to one address."""
    if configuration.get(f"remotes.{remote}") or configuration.get(f"remote.{remote}.vcs"):
        raise left_to_user(remote, "is also a group of remotes, or needs a helper program", verb)
    for refspec in configuration.values(f"remote.{remote}.fetch"):
        if not re.match(r"$|refs/(?!heads/|stash)[\w-]+/", refspec.partition(":")[2]):
            raise left_to_user(remote, "is set up to overwrite local branches", verb)


def host_of(url: str, remote: str, verb: str) -> str | None:
    """The host of a remote's address, or None for a path on this machine."""
    if found := _match(url):
        return (found[1] or found[2]).lower()
    if _LOCAL.fullmatch(url):
        return None
    raise left_to_user(remote, "is not a plain http, ssh, git or file address", verb)


def is_same_repository(url: str, other: str) -> bool:
    """Whether two addresses differ at most in how they reach one path on one host."""

    def place(address: str) -> tuple[str, str]:
        if not (found := _match(address)):
            return "", address.removeprefix("file://")
        return (found[1] or found[2]).lower(), (found[3] or "").strip("/").removesuffix(".git")

    return place(url) == place(other)


def left_to_user(remote: str, reason: str, verb: str) -> ToolError:
    return ToolError("denied", f"The remote {remote} {reason}. Ask the user to {verb}.")


def _match(url: str) -> re.Match[str] | None:
    return _URL.fullmatch(url) or _SCP_LIKE.fullmatch(url)

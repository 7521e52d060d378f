"""The branches of a repository, and the names that a new one may have."""

import re
from typing import NamedTuple

from harness_tools.errors import ToolError
from harness_tools.git.program import Git
from harness_tools.text.quoting import quoted

LOCAL, REMOTE = "refs/heads/", "refs/remotes/"
_FIELDS = ("refname", "objectname", "worktreepath", "upstream:short", "upstream:track", "symref")


class Branch(NamedTuple):
    """A local branch, or what was last fetched of a remote's."""

    commit: str
    worktree: str
    """Where it is checked out, if anywhere."""
    upstream: str
    distance: str
    """From its upstream, such as `[ahead 1]`."""


async def read_branches(git: Git, kind: str, *options: str) -> dict[str, Branch]:
    """The `LOCAL` or the `REMOTE` branches by name, the latest first."""
    layout = "".join(f"%({field})%00" for field in _FIELDS)
    fields = await git.fields(
        "for-each-ref", f"--format={layout}", "--sort=-committerdate", *options, kind
    )
    records = zip(*[iter(fields)] * len(_FIELDS), strict=True)
    return {
        name.lstrip("\n").removeprefix(kind): Branch(*rest)
        for name, *rest, leads_to in records
        if not leads_to
    }


async def require_free_name(git: Git, name: str, local: dict[str, Branch]) -> None:
    is_plain = re.fullmatch(r"(?!-|refs/|(?:HEAD|@)$).{1,200}", name) and name.isprintable()
    if not is_plain or (await git.run("check-ref-format", LOCAL + name)).code:
        raise ToolError(
            "invalid", f"{quoted(name[:200])} cannot name a branch. Use a name like fix/login."
        )
    if name in local:
        raise ToolError("exists", f"The branch {name} exists. Leave out create to switch to it.")
    for other in local:
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise ToolError("exists", f"Git cannot have both {name} and {other}. Rename yours.")

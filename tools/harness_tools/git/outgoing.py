"""The commits that a push would send, and what is in them."""

import os
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import anyio

from harness_tools.errors import ToolError
from harness_tools.git.lfs import object_of
from harness_tools.git.porcelain import SUBMODULES_UNENTERED
from harness_tools.git.program import Git, without_userinfo
from harness_tools.git.repository import Repository
from harness_tools.text.changes import MAX_EDITABLE_BYTES
from harness_tools.text.credentials import find_credentials
from harness_tools.text.encodings import detect
from harness_tools.text.quoting import quoted

_MAX_COMMITS = 5_000
_MAX_BYTES, _BATCH_BYTES = 256 * 1024 * 1024, 32 * 1024 * 1024
# Of a merge, `-c` lists what is in none of its parents. The rest is in a commit of its own.
_CHANGES = ("diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--no-renames")


@dataclass(frozen=True, slots=True)
class Version:
    """What one commit puts at one path."""

    commit: str
    path: str
    blob: str | None
    """None for a submodule."""
    earlier: Sequence[str]
    """The blobs that the commit's parents have there."""


@dataclass(frozen=True)
class Outgoing:
    """Commits and their files. A later commit's deletion does not keep a file from being sent."""

    git: Git
    messages: Mapping[str, str]
    """For each commit, newest first."""
    versions: Sequence[Version]

    @classmethod
    async def of(cls, repository: Repository, tip: str, known_to: str | None) -> Self:
        """The history of `tip`, less what the tracking branches of the remote `known_to` hold."""
        # A push sends the objects themselves, whatever `git replace` shows in their place.
        git = Repository(repository.top, repository.root).git_with({"GIT_NO_REPLACE_OBJECTS": "1"})
        span = [tip, "--not", f"--remotes={known_to}/*"] if known_to else [tip]
        form = ("-z", "--format=%H %B", "--encoding=UTF-8", f"--max-count={_MAX_COMMITS + 1}")
        records = await git.fields("log", *form, *span, "--")
        if len(records) > _MAX_COMMITS:
            raise ToolError("too_large", f"That is over {_MAX_COMMITS:,} commits. Ask the user.")
        messages = dict(record.split(" ", 1) for record in records)
        asked = "".join(f"{commit}\n" for commit in messages).encode()
        fields = await git.fields(*_CHANGES, SUBMODULES_UNENTERED, stdin=asked)
        versions = await anyio.to_thread.run_sync(list, _versions(fields, repository.prefix))
        return cls(git, messages, versions)

    @property
    def paths(self) -> list[str]:
        return sorted({version.path for version in self.versions})

    def subjects(self) -> list[str]:
        firsts = ((commit, text.partition("\n")[0]) for commit, text in self.messages.items())
        return [f"{commit[:12]} {without_userinfo(subject)[:200]}" for commit, subject in firsts]

    async def inspect(self) -> list[str]:
        """Refuse commits that add a credential. Returns the LFS objects that they point to."""
        found: dict[str, dict[str, str]] = {}
        objects: set[str] = set()

        def search(blobs: Mapping[str, bytes]) -> None:
            for name, data in blobs.items():
                encoding = detect(data[:8_000], complete=False)
                if encoding and (its := find_credentials(data.decode(encoding.codec, "replace"))):
                    found[name] = its

        async for blobs in self._batches({v.blob for v in self.versions if v.blob}):
            await anyio.to_thread.run_sync(search, blobs)
            pointed_to = filter(None, map(object_of, blobs.values()))
            await anyio.to_thread.run_sync(objects.update, pointed_to)
        suspects = [version for version in self.versions if version.blob in found]
        async for blobs in self._batches({name for v in suspects for name in v.earlier}):
            await anyio.to_thread.run_sync(search, blobs)
        await anyio.to_thread.run_sync(self._refuse_credentials, suspects, found)
        return sorted(objects)

    def _refuse_credentials(
        self, suspects: Sequence[Version], found: Mapping[str, Mapping[str, str]]
    ) -> None:
        for version in suspects:
            known = {value for name in version.earlier for value in found.get(name, ())}
            for value, kind in found[version.blob or ""].items():
                if value not in known:
                    raise _holds_credential(version.commit, kind, quoted(version.path))
        for commit, message in self.messages.items():
            for kind in find_credentials(message).values():
                raise _holds_credential(commit, kind, "its message")

    async def _batches(self, names: Collection[str]) -> AsyncIterator[dict[str, bytes]]:
        """The content of these blobs, some at a time. One that is too large to edit is skipped."""
        asked = "".join(f"{name}\n" for name in names).encode()
        listing = await self.git.output("cat-file", "--batch-check=%(objectsize)", stdin=asked)
        if b"missing" in listing:
            raise ToolError("failed", "This clone lacks files of the commits. Ask the user.")
        pairs = zip(names, map(int, listing.split()), strict=True)
        sizes = {name: size for name, size in pairs if size <= MAX_EDITABLE_BYTES}
        if sum(sizes.values()) > _MAX_BYTES:
            raise ToolError("too_large", "The commits hold over 256 MB to check. Ask the user.")
        batch, filled = [], 0
        for name, size in sizes.items():
            batch.append(name)
            if (filled := filled + size) > _BATCH_BYTES:
                yield await self.git.blobs(batch)
                batch, filled = [], 0
        if batch:
            yield await self.git.blobs(batch)


def _versions(output: Sequence[str], prefix: str) -> Iterator[Version]:
    commit, fields = "", iter(output)
    for record in fields:
        if not record.startswith(":"):
            commit = record
            continue
        words, path = record.lstrip(":").split()[:-1], next(fields)
        modes, names = words[: len(words) // 2], words[len(words) // 2 :]
        if not path.startswith(prefix) or os.pardir in path.split("/"):
            raise ToolError(
                "outside_root",
                f"Commit {commit[:12]} changes files outside the workspace. Ask the user to push.",
            )
        if int(modes[-1]):
            sides = zip(modes, names, strict=True)
            *earlier, blob = (name if mode[:2] in ("10", "12") else None for mode, name in sides)
            yield Version(commit, path.removeprefix(prefix), blob, list(filter(None, earlier)))


def _holds_credential(commit: str, kind: str, place: str) -> ToolError:
    return ToolError(
        "denied",
        f"Commit {commit[:12]} has a credential ({kind}) in {place}. If it is the last commit, "
        "take the credential out and use git_commit with amend. Otherwise tell the user.",
    )

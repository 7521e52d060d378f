"""What all calls that change files have in common."""

import hashlib
import os
import stat
from abc import abstractmethod
from collections.abc import Collection, Iterator

import anyio

from harness_policy import Action, Category, Decision
from harness_tools.errors import ToolError
from harness_tools.fs.draft import Draft
from harness_tools.process.offloading import (
    FEW_PATHS,
    SMALL_FILE_BYTES,
    SMALL_TEXT_BYTES,
    offload,
)
from harness_tools.results import Result, count
from harness_tools.text.alignment import opcodes
from harness_tools.text.changes import MAX_FILES, Change, Entry
from harness_tools.text.credentials import find_credentials
from harness_tools.text.diffs import readable_diff
from harness_tools.text.encodings import UTF8, detect, is_utf8, split_lines
from harness_tools.text.quoting import quoted
from harness_tools.tool import Context, Preview, ToolCall, describe
from harness_tools.workspace.paths import Location
from harness_tools.workspace.stamps import UnreadError
from harness_tools.workspace.writer import require_writable, write

_LISTED = 5
_REPORTED_FILES = 40


class ChangingCall(ToolCall):
    """The base of the calls that change files.

    Subclasses name their actions and fill in a draft. Preview and write follow from that.
    """

    def __init__(
        self, context: Context, *, size: int = 0, passes: int = 1, refuse_credentials: bool = False
    ) -> None:
        """`size` is how much text the request brings, and `passes` how often it scans a file."""
        self.context, self.draft = context, Draft(context)
        self._size, self._passes, self._refuse_credentials = size, passes, refuse_credentials
        self._changes: list[Change] = []
        self._report = ""

    @abstractmethod
    def plan(self) -> None: ...

    def writing(self, file: Location) -> Action:
        creates = self.context.workspace.status(file.path) is None
        return self.context.action(Category.WRITE, file, creates=creates)

    async def prepare(self, decision: Decision) -> None:
        try:
            await offload(self._prepare, unless=self.is_small())
        except UnreadError as error:
            for shown in error.shown:
                self.context.stamps.note_shown(*shown)
            raise

    def files_to_change(self) -> list[str]:
        return [change.path for change in self._changes if not change.is_of_folder]

    def is_small(self) -> bool:
        """Whether planning is quick enough to be done on the event loop."""
        if len(self.actions) > FEW_PATHS or self._size > SMALL_TEXT_BYTES:
            return False
        total = 0
        for path in (action.path or "." for action in self.actions):
            status = self.context.workspace.status(path)
            # A stale file is compared with what was read, which may have been much larger.
            seen = self.context.stamps.last_seen(path)
            total += self._passes * max(status.st_size if status else 0, len(seen))
            is_folder = status is not None and stat.S_ISDIR(status.st_mode)
            if is_folder or total > SMALL_FILE_BYTES or not is_utf8(seen):
                return False
        return True

    def _prepare(self) -> None:
        self.plan()
        self._changes = self.draft.changes()
        require_writable(self.context.workspace, self._changes)
        for change in self._changes:
            if change.after and change.after.kind == "file":
                _ = change.after.digest  # the stamps need it later, on the event loop
                if self._refuse_credentials:
                    self._check_for_credentials(change, change.after)
                if change.before:
                    self._note_what_is_lost(change.path)
        self._report = "\n".join([self.report(), *self.draft.notes[:_REPORTED_FILES]])
        if (more := len(self.draft.notes) - _REPORTED_FILES) > 0:
            self._report += f"\n[And {count(more, 'more note')}.]"

    def _earlier(self, path: str) -> Entry | None:
        """What the file that ends up at `path` was before."""
        return self.draft.on_disk(self.draft.moves.get(path, path))

    def _check_for_credentials(self, change: Change, after: Entry) -> None:
        earlier = self._earlier(change.path)
        found = _credentials(after)
        if added := found and found.keys() - (_credentials(earlier).keys() if earlier else ()):
            raise ToolError(
                "denied",
                f"This would put a credential ({found[min(added)]}) into {quoted(change.path)}, "
                "which writes.refuse_credentials forbids. Read it from the environment instead.",
            )

    def _note_what_is_lost(self, path: str) -> None:
        # Writing in place would also change files that the policy was never asked about.
        status = self.context.workspace.status(path)
        if status and status.st_nlink > 1:
            self.draft.notes.append(
                f"{quoted(path)} had {count(status.st_nlink - 1, 'other hard link')}. "
                "Only this name gets the new content."
            )
        if status and os.geteuid() not in (0, status.st_uid):
            self.draft.notes.append(
                f"{quoted(path)} was another user's. Replacing it makes it yours."
            )

    def report(self) -> str:
        """What the model is told. It holds line numbers, and no content."""
        lines = list(self._describe_changes())
        if (more := len(lines) - _REPORTED_FILES) > 0:
            lines[_REPORTED_FILES:] = [f"[And {count(more, 'more file')}.]"]
        return "\n".join(lines) or "Nothing changed: the content is already as you ask."

    def _describe_changes(self) -> Iterator[str]:
        moved = set(self.draft.moves.values())
        for change in self._changes:
            path, after = change.path, change.after
            if after is None:
                if path not in moved:
                    yield f"Deleted {quoted(path)}"
            elif after.kind != "folder":
                source, earlier = self.draft.moves.get(path), self._earlier(path)
                verb = (
                    f"Moved {quoted(source)} to" if source else "Changed" if earlier else "Created"
                )
                yield f"{verb} {quoted(path)}{_extent(earlier, after)}"

    def summary(self) -> str:
        return _listed([describe(action) for action in self.actions])

    def preview(self) -> Preview:
        state = [
            (change.path, [e and (e.kind, e.mode, e.digest) for e in (change.before, change.after)])
            for change in self._changes
        ]
        detail = readable_diff(self._changes) + "".join(f"\\ {n}\n" for n in self.draft.notes)
        return Preview(self.summary(), detail, "diff", digest_of(state))

    async def apply(self) -> Result:
        context, origins = self.context, self.draft.origins
        await anyio.to_thread.run_sync(write, context.workspace, context.journal, self._changes)
        context.stamps.note_written(
            {
                c.path: (c.after, origins[c.path])
                for c in self._changes
                if c.after and c.path in origins
            }
        )
        for change in self._changes:
            if change.after and change.path in self.draft.shown:
                lines = self.draft.shown[change.path]
                context.stamps.shown.put(change.path, change.after.digest, lines)
        return Result(self._report)


def require_few(files: Collection[object]) -> None:
    if len(files) > MAX_FILES:
        raise ToolError("too_large", f"One call changes at most {MAX_FILES:,} files. Split it up.")


def digest_of(state: object) -> str:
    return hashlib.sha256(ascii(state).encode()).hexdigest()


def _text(entry: Entry) -> str:
    return (detect(entry.data) or UTF8).decode(entry.data)


def _credentials(entry: Entry) -> dict[str, str]:
    return find_credentials(_text(entry))


def _extent(before: Entry | None, after: Entry) -> str:
    if before is None:
        return ""
    parts = [f"mode {after.mode:03o}"] if before.mode != after.mode else []
    if before.data != after.data:
        codes = opcodes(split_lines(_text(before)), split_lines(_text(after)))
        edits = [code[1:] for code in codes if code[0] != "equal"]
        places = [f"{j1 + 1}-{j2}" if j2 > j1 + 1 else str(j1 + 1) for _, _, j1, j2 in edits]
        added, removed = sum(e[3] - e[2] for e in edits), sum(e[1] - e[0] for e in edits)
        if edits:
            parts.append(f"+{added} -{removed} at line {_listed(places)}")
    return f" ({'; '.join(parts)})" if parts else ""


def _listed(items: list[str]) -> str:
    more = len(items) - _LISTED
    return ", ".join(items[:_LISTED]) + (f" and {more:,} more" if more > 0 else "")

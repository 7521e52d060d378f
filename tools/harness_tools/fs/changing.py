"""What all calls that change files have in common."""

import os
from abc import abstractmethod
from pathlib import PurePosixPath

import anyio

from harness_policy import Decision
from harness_tools.changes import Change, Entry
from harness_tools.diffs import readable_diff
from harness_tools.results import Result
from harness_tools.tool import Call, Context, Preview
from harness_tools.writer import write

UMASK = os.umask(0o077)
os.umask(UMASK)


class ChangingCall(Call):
    """Subclasses name their actions and plan their changes. Preview and write follow from that."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._changes: list[Change] = []

    @abstractmethod
    def plan(self) -> list[Change]: ...

    async def prepare(self, decision: Decision) -> None:
        planned = self.plan()
        made = {change.path for change in planned}
        folders = {
            str(folder)
            for change in planned
            if change.before is None
            for folder in PurePosixPath(change.path).parents
        }
        self._changes = [
            Change(folder, None, Entry("folder", b"", 0o777 & ~UMASK))
            for folder in sorted(folders - made)
            if self.context.workspace.status(folder) is None
        ] + planned

    def preview(self) -> Preview:
        hashes = [
            (c.path, c.before and c.before.digest, c.after and c.after.digest)
            for c in self._changes
        ]
        return Preview(
            super().preview().summary, readable_diff(self._changes), "diff", repr(hashes)
        )

    async def apply(self) -> Result:
        context = self.context
        await anyio.to_thread.run_sync(write, context.workspace, context.journal, self._changes)
        report = []
        for change in self._changes:
            if change.after and change.after.kind == "file":
                context.stamps.note_written(change.path, change.after)
                report.append(f"{'Changed' if change.before else 'Created'} {change.path}")
        return Result("\n".join(report))

"""fs_patch: a V4A patch or a unified diff, applied all or nothing."""

import stat
from dataclasses import replace
from functools import partial

from harness_policy import Action, Category
from harness_tools.errors import ToolError
from harness_tools.fs.changing import ChangingCall, require_few
from harness_tools.fs.unread import plan_each
from harness_tools.process.offloading import FEW_PATHS, SMALL_TEXT_BYTES, offload
from harness_tools.text.encodings import UTF8
from harness_tools.text.patch import FilePatch, apply_hunks, parse_patch
from harness_tools.text.patch.model import Hunk
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context
from harness_tools.workspace.shown_lines import Replaced


class PatchArguments(Arguments):
    """The arguments of fs_patch."""

    patch: str


class FsPatch(ChangingCall):
    """A call of fs_patch. Parsing the patch tells which paths it acts on."""

    def __init__(
        self, arguments: PatchArguments, context: Context, *, refuse_credentials: bool
    ) -> None:
        super().__init__(context, size=len(arguments.patch), refuse_credentials=refuse_credentials)
        self._patch = arguments.patch
        self._files: list[FilePatch] = []
        """With their paths resolved."""

    async def name_actions(self) -> None:
        is_short = len(self._patch) <= SMALL_TEXT_BYTES
        self._files = await offload(parse_patch, self._patch, unless=is_short)
        await offload(self._name_actions, unless=len(self._files) <= FEW_PATHS)

    def is_small(self) -> bool:
        return len(self._files) <= FEW_PATHS and super().is_small()

    def _name_actions(self) -> None:
        require_few({file.target or file.source for file in self._files})
        actions = [action for file in self._files for action in self._resolve(file)]
        self.actions = list(dict.fromkeys(actions))

    def _resolve(self, file: FilePatch) -> list[Action]:
        context, actions = self.context, []
        # An update goes through a link. Anything else is about the name itself.
        in_place = file.source == file.target
        if file.source is not None:
            source = context.workspace.resolve(file.source, follow=in_place)
            file.source = source.path
            if not in_place:
                if not file.copies:
                    actions.append(context.action(Category.DELETE, source))
                if file.target is not None:
                    actions.append(context.action(Category.READ, source))
        if file.target is not None:
            if file.target.endswith("/"):
                raise ToolError("invalid", f"{quoted(file.target)} ends in '/'. Name a file.")
            target = context.workspace.resolve(file.target, follow=in_place)
            file.target = target.path
            # It may be a link that an earlier part of the patch puts at the source.
            status = context.workspace.status(file.source) if file.source else None
            is_link = bool(file.source) and not (status and stat.S_ISREG(status.st_mode))
            actions.append(replace(self.writing(target), is_link=is_link and not in_place))
        return actions

    def plan(self) -> None:
        plan_each((f.target or f.source or "", partial(self._plan_file, f)) for f in self._files)

    def _plan_file(self, file: FilePatch) -> None:
        source, target = file.source, file.target
        if source and source == target and file.starts_from_nothing:
            source = source if self.draft.get(source) else None
        if source and self.draft.existing(source).kind == "folder":
            raise ToolError("invalid", f"{quoted(source)} is a folder. Use fs_move or fs_delete.")
        if source and target:
            self._update(file, source, target)
        elif source:
            self._delete(file, source)
        elif target:
            self.draft.create(target, "".join(line for h in file.hunks for line in h.new))
        if target and file.executable is not None:
            self.draft.set_executable(target, file.executable)

    def _update(self, file: FilePatch, source: str, target: str) -> None:
        draft = self.draft
        if file.copies:  # git means the source as it was before the whole patch
            draft.copy(source, target, draft.on_disk(source) or draft.existing(source))
        elif source != target:
            draft.move(source, target)
        if not file.hunks:
            return
        encoding, text = draft.text(target, by_line=True)
        if encoding.codec == "utf-8" and file.shows_bom:
            encoding, text = UTF8, encoding.bom.decode() + text
        text = self._patched(file, target, text)
        draft.update(target, encoding, text)

    def _delete(self, file: FilePatch, path: str) -> None:
        if file.hunks:
            _, text = self.draft.text(path)
            if self._patched(file, path, "\ufeff" + text if file.shows_bom else text):
                raise ToolError(
                    "no_match", f"{quoted(path)} holds more than the patch deletes. Use fs_delete."
                )
        self.draft.remove(path)

    def _patched(self, file: FilePatch, path: str, text: str) -> str:
        placed: list[Replaced] = []

        def place(row: int, hunk: Hunk) -> None:
            placed.append((row + 1, row + 1 + len(hunk.old), len(hunk.new) - len(hunk.old)))

        text, notes = apply_hunks(
            path, text, file.hunks, may_show=self.draft.may_show, on_place=place
        )
        self.draft.replace(path, placed)
        self.draft.notes += notes
        return text

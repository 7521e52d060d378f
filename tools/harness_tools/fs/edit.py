"""fs_edit: literal replacements in files that have been read."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import islice

from pydantic import Field

from harness_policy import Category
from harness_tools.errors import ToolError
from harness_tools.fs.changing import ChangingCall, require_few
from harness_tools.fs.draft import too_large
from harness_tools.fs.unread import plan_each
from harness_tools.process.offloading import (
    FEW_PATHS,
    offload,
)
from harness_tools.text.changes import MAX_EDITABLE_BYTES
from harness_tools.text.encodings import Encoding, line_end, rewrite, usual_line_end
from harness_tools.text.nearest import list_lines, show_nearest
from harness_tools.text.quoting import quoted
from harness_tools.tool import Arguments, Context
from harness_tools.workspace.shown_lines import Replaced
from harness_tools.workspace.stamps import UnreadError


class Replacement(Arguments):
    """One edit in a call of fs_edit."""

    path: str
    old: str = Field(min_length=1)
    """Without line numbers. It must occur once, unless `all` is set."""
    new: str
    all: bool = False


class EditArguments(Arguments):
    """The arguments of fs_edit."""

    edits: list[Replacement] = Field(min_length=1)
    """Applied in order."""


class FsEdit(ChangingCall):
    """A call of fs_edit: all its replacements are made, or none."""

    def __init__(
        self, arguments: EditArguments, context: Context, *, refuse_credentials: bool
    ) -> None:
        self._edits = arguments.edits
        few = self._edits[:FEW_PATHS]
        size = sum(len(edit.old) + len(edit.new) for edit in few)
        # `all` can change every line, and multiply the size of the file.
        passes = sum(8 + len(edit.new) // len(edit.old) if edit.all else 1 for edit in few)
        super().__init__(context, size=size, passes=passes, refuse_credentials=refuse_credentials)

    def is_small(self) -> bool:
        return len(self._edits) <= FEW_PATHS and super().is_small()

    async def name_actions(self) -> None:
        await offload(self._name_actions, unless=len(self._edits) <= FEW_PATHS)

    def _name_actions(self) -> None:
        context = self.context
        given = dict.fromkeys(edit.path for edit in self._edits)
        require_few(given)
        self._files = {path: context.workspace.resolve(path) for path in given}
        self.actions = [context.action(Category.WRITE, file) for file in self._files.values()]

    def plan(self) -> None:
        texts: dict[str, tuple[Encoding, str]] = {}

        def make(number: int, path: str, edit: Replacement) -> None:
            encoding, text = texts.get(path) or self.draft.text(path, by_line=True)
            try:
                texts[path] = encoding, self._replace(path, text, edit)
            except ToolError as error:
                if len(self._edits) == 1 or isinstance(error, UnreadError):
                    raise
                where = f"Edit {number} of {len(self._edits)} failed, so none was made."
                raise ToolError(error.code, f"{where} {error.message}") from None

        plan_each(
            (path := self._files[edit.path].path, partial(make, number, path, edit))
            for number, edit in enumerate(self._edits, 1)
        )
        for path, (encoding, text) in texts.items():
            self.draft.update(path, encoding, text)

    def _replace(self, path: str, text: str, edit: Replacement) -> str:
        # A model reads CRLF as LF. One that spells out a CR means exactly what it says.
        literal = "\r" in edit.old or "\r\n" not in text
        searched = text if literal else text.replace("\r\n", "\n")
        self._require_match(path, searched, edit)
        if len(searched) + searched.count(edit.old) * (len(edit.new) - len(edit.old)) > (
            MAX_EDITABLE_BYTES
        ):
            raise too_large(path)
        self.draft.replace(path, _replaced_lines(searched, edit))
        return (
            text.replace(edit.old, edit.new) if literal else _replace_in_crlf(text, searched, edit)
        )

    def _require_match(self, path: str, text: str, edit: Replacement) -> None:
        # Overlapping occurrences count, since either could be the one that is meant.
        starts = list(islice(_occurrences(text, edit.old, 1), 11))
        if not starts:
            hint = show_nearest(text, edit.old) if self.draft.may_show(path) else ""
            raise ToolError(
                "no_match", f"The old text is not in {quoted(path)}. Copy it exactly.{hint}"
            )
        if len(starts) > 1 and not edit.all:
            lines = list_lines(text.count("\n", 0, start) + 1 for start in starts)
            raise ToolError(
                "ambiguous",
                f"The old text occurs more than once in {quoted(path)}, at {lines}. "
                "Add the text around the one you mean, or set all.",
            )


def _occurrences(text: str, wanted: str, step: int) -> Iterator[int]:
    start = text.find(wanted)
    while start >= 0:
        yield start
        start = text.find(wanted, start + step)


def _replaced_lines(text: str, edit: Replacement) -> Iterator[Replaced]:
    old, new = edit.old, edit.new
    extent, longer = old.count("\n", 0, -1) + 1, new.count("\n") - old.count("\n")
    line, counted = 1, 0
    for start in _occurrences(text, old, len(old)):
        line, counted = line + text.count("\n", counted, start), start
        # Taking a line feed away draws the next line into the change.
        last = new[-1:] or text[start - 1 : start] or "\n"
        joins = old.endswith("\n") and last != "\n" and start + len(old) < len(text)
        yield line, line + extent + joins, longer


def _replace_in_crlf(text: str, searched: str, edit: Replacement) -> str:
    """Make an edit in a text with CRLF line ends. `searched` is `text` with each CRLF as LF."""
    shortened = [match.start() - index for index, match in enumerate(re.finditer("\r\n", text))]
    usual = usual_line_end(text)
    pieces, done, feed = [], 0, -1
    for found in _occurrences(searched, edit.old, len(edit.old)):
        start, end = (at + bisect_left(shortened, at) for at in (found, found + len(edit.old)))
        if feed < start:
            feed = text.find("\n", start) % (len(text) + 1)
        own_end = line_end(text[max(feed - 1, 0) : feed + 1]) or usual
        pieces += [text[done:start], rewrite(text[start:end], edit.new, own_end)]
        done = end
    return "".join([*pieces, text[done:]])

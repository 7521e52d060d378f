"""Renders what a model says as Markdown, behind a margin.

Rich's renderer would not do: it drops what looks like HTML, such as `List<T>`, and cuts cells off.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.text import Text

from harness_bridge.api.display import escape, escape_line
from harness_bridge.cli.ui.syntax import colour_code
from harness_bridge.cli.ui.terminal import Margined, fold, quoted

_MARGIN = "  » "
_MAX_CHARACTERS = 50_000
_MAX_TOKENS = 20_000
"""A table's short rows are filled up with cells, so a small text can have very many."""
_MAX_DEPTH = 16
"""Below the parser's own limit, past which it drops text."""
_MIN_WIDTH = 10
_STYLES = {"strong": "bold", "em": "italic", "code_inline": "cyan", "link": "underline"}


class _Parser(MarkdownIt):
    def normalizeLink(self, url: str) -> str:  # noqa: N802 (the library's name)
        """As it was written: it is only shown, never followed."""
        return url


def rendered(text: str, width: int) -> Margined:
    """Markdown for a window of this width. What is too long or too deep stays as it was written."""
    if len(text) <= _MAX_CHARACTERS:
        # What is turned off would hide something. Entities would also undo the escaping.
        parser = _Parser("commonmark", {"html": False}).enable("table")
        source = escape(text)
        tokens = parser.disable(["entity", "image", "reference", "autolink"]).parse(source)
        levels = (token.level for top in tokens for token in (top, *(top.children or ())))
        if len(tokens) <= _MAX_TOKENS and max(levels, default=0) < _MAX_DEPTH:
            blocks = SyntaxTreeNode(tokens).children
            lines = _Page(source).blocks(blocks, width - len(_MARGIN))
            return Margined(list(lines), _MARGIN, "  ┆ ")
    return replace(quoted(text), margin=_MARGIN)


class _Page:
    """Lays out the blocks of one text."""

    def __init__(self, source: str) -> None:
        self._source = source.split("\n")

    def blocks(self, nodes: Iterable[SyntaxTreeNode], width: int) -> Iterator[Text]:
        for number, node in enumerate(nodes):
            if number and node.map and not self._source[node.map[0] - 1].strip(" >\t"):
                yield Text()
            yield from self._block(node, max(width, _MIN_WIDTH))

    def _block(self, node: SyntaxTreeNode, width: int) -> Iterable[Text]:
        match node.type:
            case "bullet_list" | "ordered_list":
                return self.blocks(node.children, width)
            case "list_item":
                mark = f"{node.info}{node.markup} " if node.info else "• "
                lines = self.blocks(node.children, width - len(mark))
                return _indented(list(lines) or [Text()], mark, " " * len(mark))
            case "blockquote":
                return _indented(self.blocks(node.children, width - 2), "> ", "> ")
            case "fence" | "code_block":
                code = [Text(line.expandtabs(4)) for line in node.content.split("\n")]
                code = code if code[-1] else code[:-1]
                if not colour_code(code, node.info.strip()) and node.info.strip():
                    code.insert(0, Text(node.info.strip().expandtabs(4), "dim"))
                return _indented(code, "  ", "  ")
            case "table":
                return self._table(node, width)
            case "hr":
                return [Text("* * *", "dim")]
            case _:
                style = "bold underline" if node.type == "heading" else "none"
                return _wrapped(Text.assemble(_inline(node), style=style), width)

    def _table(self, table: SyntaxTreeNode, width: int) -> Iterator[Text]:
        head, *rows = [
            [*map(_inline, row.children)] for part in table.children for row in part.children
        ]
        source = self._source[slice(*table.map or (0, 0))]
        kept = (cell.content for cell in table.walk() if cell.type == "inline")
        widths = [max(cell.cell_len for cell in column) for column in zip(head, *rows, strict=True)]
        if _letters(source) > _letters(kept):  # the parser drops cells that have no heading
            yield from (Text(line.expandtabs(4)) for line in source)
        elif sum(widths) + 2 * (len(widths) - 1) <= width or not rows:
            for row in (head, *rows):
                for cell, room in zip(row, widths, strict=True):
                    cell.pad_right(room - cell.cell_len)
                line = Text("  ", "bold" if row is head else "none").join(row)
                line.rstrip()
                yield line
        else:
            for row in rows:
                pairs = zip(head, row, strict=True)
                record = Text("\n").join(Text.assemble(h, ": ", c) for h, c in pairs)
                yield from _indented(_wrapped(record, width - 2), "• ", "  ")


def _inline(node: SyntaxTreeNode) -> Text:
    if node.type in ("softbreak", "hardbreak"):
        return Text("\n")
    text = Text("" if node.children else node.content.replace("\t", "    "))
    for child in node.children:
        text.append_text(_inline(child))
    if node.type in ("em", "strong") and node.markup.startswith("_"):  # more likely `__init__.py`
        return Text.assemble(node.markup, text, node.markup)
    text.stylize(_STYLES.get(node.type, ""))
    if node.type == "link":  # spelled out, so that its words cannot disguise where it leads
        target = " ".join(map(str, node.attrs.values()))
        if target != text.plain:
            text.append(f" ({escape_line(target)})", "dim")
    return text


def _letters(texts: Iterable[str]) -> int:
    return sum(character.isalnum() for text in texts for character in text)


def _wrapped(text: Text, width: int) -> Iterator[Text]:
    for line in text.split("\n"):
        yield from fold(line, width)


def _indented(lines: Iterable[Text], first: str, rest: str) -> Iterator[Text]:
    for number, line in enumerate(lines):
        yield Text.assemble((rest if number else first, "dim"), line)

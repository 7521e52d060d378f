"""Finds the `@path` by which a file of instructions takes in another."""

import re
from collections.abc import Iterator

_MENTION = re.compile(r"(?<![^\s(*])@((?:\\ |\S){1,1000})")
_AFTER_A_NAME = ".,;:!?)*"


def mentioned_paths(markdown: str) -> list[str]:
    """What follows each `@` outside code and comments, once. Many of these are no files."""
    mentions = (found for text in _prose(markdown) for found in _MENTION.findall(text))
    paths = (m.partition("#")[0].rstrip(_AFTER_A_NAME).replace("\\ ", " ") for m in mentions)
    return list(dict.fromkeys(filter(None, paths)))


def _prose(markdown: str) -> Iterator[str]:
    if "@" not in markdown:
        return
    from markdown_it import MarkdownIt

    # With emphasis, `__init__.md` would fall into three pieces.
    for block in MarkdownIt().disable("emphasis").parse(markdown):
        if block.type == "html_block" and not block.content.lstrip().startswith("<!--"):
            yield block.content
        yield from (piece.content for piece in block.children or () if piece.type == "text")

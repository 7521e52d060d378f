"""Finds the `@path` by which a file of instructions takes in another."""

import re
from collections.abc import Iterator

# Chinese and Japanese put no space around their punctuation.
_WIDE_MARKS = r"\u3001\u3002\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
_MENTION = re.compile(rf"(?<![^\s(*{_WIDE_MARKS}])@((?:\\ |[^\s{_WIDE_MARKS}]){{1,1000}})")
_AFTER_A_NAME = ".,;:!?)*\"'\u2019\u201d\u2026"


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

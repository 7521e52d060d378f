"""A downloaded document as lines of text."""

import re
from urllib.parse import urljoin

from harness_tools.errors import ToolError
from harness_tools.web.download import Download

_TEXT = re.compile(r"$|text/|application/(.*\+)?(json|xml|javascript|yaml|toml|x-ndjson)$")
# Not `head`: its end tag is optional, and without one the parser puts the whole page inside.
_UNSEEN = ("script", "style", "noscript", "template", "svg", "iframe", "title")
_MAX_LINE = 2_000


def readable_lines(url: str, document: Download) -> list[str]:
    """A document as lines of text, HTML as Markdown. Slow on a large page: use a thread."""
    if document.media_type in ("text/html", "application/xhtml+xml"):
        text = _markdown(url, document)
    elif _TEXT.match(document.media_type) and b"\0" not in document.body[:1024]:
        try:
            text = document.body.decode(document.charset or "utf-8-sig", "replace")
        except (LookupError, UnicodeError):
            text = document.body.decode(errors="replace")
    else:
        kind = document.media_type or "binary"
        raise ToolError("invalid", f"{url} is {kind}, not text. Look for a text or HTML version.")
    # A long line becomes several, so that paging reaches all of it.
    return [
        line[start : start + _MAX_LINE]
        for line in text.splitlines()
        for start in range(0, len(line) or 1, _MAX_LINE)
    ]


def _markdown(url: str, document: Download) -> str:
    # Imported here: together they would add a tenth to the server's start.
    from bs4 import BeautifulSoup
    from markdownify import ATX, MarkdownConverter

    soup = BeautifulSoup(document.body, "html.parser", from_encoding=document.charset)
    title = f"Title: {soup.title.get_text(strip=True)}\n\n" if soup.title else ""
    for unseen in soup(_UNSEEN):
        unseen.extract()
    for link in soup("a", href=True):
        try:
            link["href"] = urljoin(url, str(link["href"]))
        except ValueError:
            del link["href"]
    converter = MarkdownConverter(heading_style=ATX, escape_underscores=False, strip=["img"])
    try:
        return title + converter.convert_soup(soup).strip()
    except RecursionError:  # unclosed tags can nest without end
        return title + soup.get_text("\n", strip=True)

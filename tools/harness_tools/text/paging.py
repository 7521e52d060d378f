"""One page of a result that arrives line by line, and may be too long to hold."""

from collections.abc import Iterable

from harness_tools.results import PAGE_BYTES, PAGE_LINES, clip


class Page:
    """Collects the items from `offset` on, until the result is full.

    An item is what `offset` and `limit` count: a line, or a few that belong together.
    """

    def __init__(self, offset: int, limit: int | None = None) -> None:
        self._offset, self._limit = offset, limit or PAGE_LINES
        self._lines: list[str] = []
        self._room = PAGE_BYTES
        self._seen = 0
        self.is_full = False
        """An item has been turned away, so more follows."""

    @property
    def has_begun(self) -> bool:
        return bool(self._lines)

    def add(self, *lines: str) -> bool:
        """Offer the next item. Returns whether to go on."""
        if self.is_full:
            return False
        if self._seen >= self._offset:
            if self._lines and (self._seen >= self._offset + self._limit or not self._fits(lines)):
                self.is_full = True
                return False
            self._keep(lines)
        self._seen += 1
        return True

    def extend(self, line: str) -> None:
        """Add a line to the last item, if that is on this page and there is room."""
        if self._lines and self._fits((line,)):
            self._keep((line,))

    def skip(self, items: int) -> None:
        """Count items that come before the page, without looking at them."""
        self._seen += items

    def _fits(self, lines: tuple[str, ...]) -> bool:
        return len(self._lines) + len(lines) <= PAGE_LINES and sum(map(_size, lines)) <= self._room

    def _keep(self, lines: tuple[str, ...]) -> None:
        share = self._room // len(lines)
        fits = self._fits(lines)
        for line in lines:
            kept = line if fits or _size(line) <= share else f"{clip(line, share)} [line cut]"
            self._lines.append(kept)
            self._room -= _size(kept)

    def text(self, *, if_empty: str) -> str:
        if self.is_full:
            more = f"[More follows. Repeat the call with offset={self._seen}.]"
            return "\n".join([*self._lines, more])
        if self._seen and not self._lines:
            return f"Nothing is at offset {self._offset}: the last is {self._seen - 1}."
        return "\n".join(self._lines) or if_empty


def page(lines: Iterable[str], offset: int, *, if_empty: str) -> str:
    result = Page(offset)
    all(map(result.add, lines))
    return result.text(if_empty=if_empty)


def _size(line: str) -> int:
    return len(line.encode("utf-8", "backslashreplace")) + 1

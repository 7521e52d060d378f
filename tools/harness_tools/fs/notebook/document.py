"""A notebook's JSON, checked as far as the tools rely on it.

nbformat is not used: it refuses or repairs notebooks that Jupyter opens, and writes a whole file
in its own layout.
"""

import hashlib
import json
import re
from typing import Any, NamedTuple

from harness_tools.errors import ToolError
from harness_tools.results import count
from harness_tools.text.quoting import quoted

Json = dict[str, Any]

_BLANK = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


class Notebook:
    """The cells of a notebook in format 4. Making one raises `ToolError` for any other text."""

    def __init__(self, path: str, text: str) -> None:
        self.name = quoted(path)
        self.text = text if text.strip() else _BLANK  # editors make a new one as an empty file
        top = self._parse()
        if isinstance(top, dict) and "worksheets" in top and "cells" not in top:
            raise ToolError(
                "invalid",
                f"{self.name} is in a notebook format older than 4. Use fs_read, or upgrade it "
                "with `jupyter nbconvert --to notebook --inplace`.",
            )
        if not isinstance(top, dict) or not isinstance(top.get("cells"), list):
            raise self._no_notebook("it has no list of cells")
        self.cells: list[Json] = top["cells"]
        for number, cell in enumerate(self.cells, 1):
            if not isinstance(cell, dict) or not isinstance(cell.get("cell_type"), str):
                raise self._no_notebook(f"cell {number} has no cell_type")
            if joined(cell.get("source", "")) is None:
                raise self._no_notebook(f"the source of cell {number} is not text")
        minor, metadata = top.get("nbformat_minor"), mapping(top.get("metadata"))
        self.has_ids = isinstance(minor, int | float) and minor >= 5
        self.language = mapping(metadata.get("kernelspec")).get("language") or mapping(
            metadata.get("language_info")
        ).get("name")

    def cell(self, number: int) -> Json:
        if not 1 <= number <= len(self.cells):
            raise self.no_cell(number)
        return self.cells[number - 1]

    def no_cell(self, number: int) -> ToolError:
        cells = count(len(self.cells), "cell")
        return ToolError(
            "invalid", f"{self.name} has {cells}, counted from 1, so {number} is out of range."
        )

    def _parse(self) -> Any:
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            if _CONFLICT.search(self.text):
                raise self._no_notebook("it holds the markers of a merge conflict") from None
            if self.text.startswith("version https://git-lfs"):
                raise self._no_notebook("it is a Git LFS pointer, without the content") from None
            place = f"line {error.lineno}, column {error.colno}"
            raise self._no_notebook(f"its JSON breaks at {place}") from None
        except (RecursionError, ValueError):
            raise self._no_notebook("its JSON nests too deep, or has too long a number") from None

    def _no_notebook(self, why: str) -> ToolError:
        return ToolError(
            "invalid", f"{self.name} is not a valid notebook: {why}. Use fs_read and fs_edit."
        )


class SourceLines(NamedTuple):
    """Lines of a cell's source, from `first` up to `end`."""

    digest: str
    first: int
    end: int


def lines_of(source: str, first: int = 1, at_most: int | None = None) -> SourceLines:
    end = source.removesuffix("\n").count("\n") + 2 if source else 1
    digest = hashlib.sha256(source.encode(errors="surrogatepass")).hexdigest()[:16]
    return SourceLines(digest, first, end if at_most is None else min(end, first + at_most))


def joined(value: object) -> str | None:
    """Text that is stored as one string or as a list of lines. None if it is neither."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "".join(value)
    return value if isinstance(value, str) else None


def source_of(cell: Json) -> str:
    return joined(cell.get("source")) or ""


def outputs_of(cell: Json) -> list[Json]:
    outputs = cell.get("outputs")
    return list(map(mapping, outputs)) if isinstance(outputs, list) else []


def mapping(value: object) -> Json:
    return value if isinstance(value, dict) else {}

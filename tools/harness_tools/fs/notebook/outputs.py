"""What a cell printed, showed or has attached, as lines and images."""

import base64
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from harness_tools.fs.images import IMAGE_TYPES, MAX_IMAGE_BYTES, image_type, is_intact
from harness_tools.fs.notebook.document import Json, joined, mapping, outputs_of
from harness_tools.results import Image, clip
from harness_tools.text.encodings import as_read
from harness_tools.text.escaping import escape_line

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Such as `<IPython.core.display.Markdown object>`, which says nothing of what was shown.
_PLACEHOLDER = re.compile(r"<[\w.]+ (?:object|at 0x\w+|object at 0x\w+)>")
_RICH_TEXT = ("text/markdown", "text/latex", "text/html")


class Picture(NamedTuple):
    """An image as a notebook stores it."""

    kind: str
    stored: str

    def decoded(self) -> Image | None:
        """None if it is broken, or too large to be sent."""
        try:
            data = base64.b64decode(self.stored)
        except ValueError:
            return None
        kind = image_type(data)
        is_fit = kind and len(data) <= MAX_IMAGE_BYTES and is_intact(kind, data)
        return Image(data, kind) if kind and is_fit else None


def parts_of(cell: Json) -> Iterator[str | Picture]:
    """A cell's outputs and attachments in their order. Each line of an output begins with `>`."""
    for output in outputs_of(cell):
        if output.get("output_type") == "error":
            yield from _lines(_error(output))
        elif "text" in output:
            yield from _lines(joined(output["text"]) or "")
        else:
            yield from _shown(mapping(output.get("data")))
    for name, bundle in mapping(cell.get("attachments")).items():
        yield f"[Attached: {label(name)}]"
        yield from _shown(mapping(bundle))


def label(name: object) -> str:
    """A name from the file, made fit for a line of ours."""
    return escape_line(clip(str(name), 80))


def _error(output: Json) -> str:
    frames = output.get("traceback")
    trace = _COLOURS.sub("", "\n".join(map(str, frames))) if isinstance(frames, list) else ""
    name = str(output.get("ename", "Error"))
    return trace if name in trace else f"{trace}\n{name}: {output.get('evalue', '')}".lstrip()


def _shown(bundle: Json) -> Iterator[str | Picture]:
    """Of all the forms in which one thing was shown, the best that a model can take."""
    forms = {kind: text for kind, value in bundle.items() if (text := joined(value))}
    plain = forms.get("text/plain", "")
    if kind := next((kind for kind in IMAGE_TYPES if kind in forms), None):
        yield Picture(kind, forms[kind])
    elif plain and not _PLACEHOLDER.fullmatch(plain) and "image/svg+xml" not in forms:
        yield from _lines(plain)
    elif kind := next((kind for kind in _RICH_TEXT if kind in forms), None):
        yield from _lines(forms[kind])
    elif "application/json" in bundle:
        yield from _lines(json.dumps(bundle["application/json"], ensure_ascii=False))
    else:
        yield from _lines(plain)
        if others := [kind for kind in bundle if kind != "text/plain"]:
            yield f"[Not shown: {', '.join(map(label, others[:5]))}]"


def _lines(text: str) -> Iterator[str]:
    """Lines as a terminal leaves them: without colours, and a progress bar in its last state."""
    if text := as_read(_COLOURS.sub("", text)).rstrip():
        for line in text.split("\n"):
            yield "> " + line.rstrip("\r").rpartition("\r")[2]

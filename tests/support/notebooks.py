"""A small notebook, made by nbformat, and the ways in which programs store one."""

import base64
import json
import struct
import zlib

import nbformat
from nbformat import v4


def png(shade=0):
    """An image of one pixel."""

    def chunk(kind, data):
        return struct.pack(f">I4s{len(data)}sI", len(data), kind, data, zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0, shade])))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def plot(data):
    forms = {"image/png": base64.encodebytes(data).decode(), "text/plain": "<Figure>"}
    return v4.new_output("display_data", forms)


def printed(text):
    return v4.new_output("stream", text=text)


def code(source, *outputs):
    return v4.new_code_cell(source, outputs=list(outputs), execution_count=7 if outputs else None)


def stored(*cells):
    """The text that Jupyter writes for these cells."""
    for number, cell in enumerate(cells, 1):
        cell.id = f"c{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return (
        nbformat.writes(v4.new_notebook(cells=list(cells), metadata={"kernelspec": kernel})) + "\n"
    )


def sales():
    return stored(
        v4.new_markdown_cell("# Café\nSales by day"),
        code("total = 1\nprint(total)", printed("1\n")),
        code("draw(total)", plot(png())),
    )


def _dumped(**options):
    return lambda content: json.dumps(content, **{"ensure_ascii": False} | options).encode()


def _jupyter(content):
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


LAYOUTS = {
    "jupyter": lambda content: _jupyter(content).encode(),
    "two spaces": _dumped(indent=2),
    "tabs": _dumped(indent="\t"),
    "no indentation": _dumped(indent=0),
    "one line": _dumped(),
    "minified": _dumped(separators=(",", ":")),
    "spaced colons": _dumped(indent=4, separators=(",", " : ")),
    "escapes": _dumped(indent=1, ensure_ascii=True),
    "crlf": lambda content: _jupyter(content).replace("\n", "\r\n").encode(),
    "bom": lambda content: _jupyter(content).encode("utf-8-sig"),
    "utf-16": lambda content: _jupyter(content).encode("utf-16"),
}
"""Each turns a notebook's parsed JSON into the bytes of a file."""

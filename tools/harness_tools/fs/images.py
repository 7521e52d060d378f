"""Tells the images that a model can be shown, by their content."""

import re

MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, which is as much as model providers take
# How each kind begins, and how it closes.
_MARKS = {
    "image/png": (re.compile(rb"\x89PNG\r\n\x1a\n"), b"IEND"),
    "image/jpeg": (re.compile(rb"\xff\xd8\xff"), b"\xff\xd9"),
    "image/gif": (re.compile(rb"GIF8[79]a"), b"\0;"),
    "image/webp": (re.compile(rb"RIFF....WEBP", re.DOTALL), b""),
}
IMAGE_TYPES = tuple(_MARKS)


def image_type(data: bytes) -> str | None:
    """The media type of the image that begins with `data`, if it is one of these kinds."""
    return next((kind for kind, (opening, _) in _MARKS.items() if opening.match(data)), None)


def is_intact(kind: str, data: bytes) -> bool:
    """A provider rejects a whole request over a broken image."""
    return _MARKS[kind][1] in data

"""What a host hands to the model along with a prompt: images, texts and elements of a page."""

import os
import re
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from harness_bridge.base.arguments import expect
from harness_bridge.errors import BridgeError
from harness_tools.results import valid_unicode
from harness_tools.text.encodings import detect
from harness_tools.text.quoting import quoted

MAX_ATTACHMENTS = 20
MAX_TEXT_BYTES = 1_000_000
"""Of all texts together. Codex refuses a message of over 2**20 characters."""
MAX_TOTAL_BYTES = 20_000_000
"""In base64, that stays below the 32 MB that providers take in one request."""
_MAX_NAME = 2_000
_KINDS = "Attach text, or a PNG, JPEG, GIF or WebP image."


@dataclass(frozen=True)
class Attachment:
    """Data that goes to the model with a prompt. It is marked as data, not as instructions.

    Args:
        name: What the model and the user are told it is called. It is never used as a path.
        content: Text, or the bytes of an image or a text file. Those of a text file are decoded.
    """

    name: str
    content: str | bytes = field(repr=False)
    media_type: str = field(init=False)
    """`text/plain`, where `content` is a `str`. Otherwise the type of the image."""

    def __post_init__(self) -> None:
        expect("An attachment's name", self.name, str, "a string")
        if len(self.name) > _MAX_NAME:
            raise BridgeError(
                f"An attachment's name is over {_MAX_NAME:,} characters. "
                "The name comes first, and then the content."
            )
        object.__setattr__(self, "name", valid_unicode(self.name))
        label, content = f"The attachment {quoted(self.name)}", self.content
        if not isinstance(content, str):
            expect(label, content, bytes, "text or bytes")
            if kind := _image_type(label, content):
                object.__setattr__(self, "media_type", kind)
                return
            content = decode_text(label, content, _KINDS)
        if len(content) > MAX_TEXT_BYTES:
            raise _too_much_text(label)
        object.__setattr__(self, "content", valid_unicode(content))
        object.__setattr__(self, "media_type", "text/plain")

    @classmethod
    def element(cls, *, selector: str, html: str, url: str) -> Self:
        """An element that the user picked in a page: its CSS selector, its HTML and the address."""
        for name, value in (("selector", selector), ("html", html), ("url", url)):
            expect(f"An element's {name}", value, str, "a string")
        selector, url = (" ".join(line.splitlines()) for line in (selector, url))
        return cls("element picked in a page", f"Page: {url}\nSelector: {selector}\nHTML:\n{html}")


Attachable = Attachment | str | os.PathLike[str]
"""An attachment, or the path of a file to make one from."""


def load_attachments(given: Iterable[Attachable]) -> tuple[Attachment, ...]:
    """Read the files among them, and check the limits. It blocks."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise BridgeError("attachments must be a list of Attachment or of paths. Put it in [].")
    loaded: list[Attachment] = []
    text = total = 0
    for item in given:
        if len(loaded) == MAX_ATTACHMENTS:
            raise BridgeError(f"A prompt takes at most {MAX_ATTACHMENTS} attachments. Give fewer.")
        loaded.append(item if isinstance(item, Attachment) else _from_file(item))
        content = loaded[-1].content
        size = len(content.encode() if isinstance(content, str) else content)
        total += size
        text += size if isinstance(content, str) else 0
        if text > MAX_TEXT_BYTES:
            raise _too_much_text("The attached text")
        if total > MAX_TOTAL_BYTES:
            raise BridgeError(
                "The attachments are over 20 MB together. Give fewer or smaller ones."
            )
    return tuple(loaded)


def read_given_file(label: str, path: str | os.PathLike[str], max_bytes: int) -> bytes:
    """A file that the user has named, or more than `max_bytes` of it. A pipe is read to its end."""
    try:
        # Opening a pipe that nobody writes to would hold this thread for ever.
        with open(path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
            data = file.read(max_bytes + 1)
            if not data and stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                raise BridgeError(f"{label} is a pipe that gave nothing. Check what writes to it.")
            return data
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BridgeError(f"{label} cannot be read: {cause}. Check the path.") from None


def decode_text(label: str, data: bytes, advice: str) -> str:
    """The text of a file as `fs_read` would take it, with line feeds for line ends."""
    # A PDF may hold no byte that tells it from text, and is still of no use as such.
    encoding = None if data.startswith(b"%PDF-") else detect(data[: 4 * MAX_TEXT_BYTES + 4])
    if encoding is None:
        raise BridgeError(f"{label} is not text. {advice}")
    return re.sub(r"\r\n?", "\n", data.removeprefix(encoding.bom).decode(encoding.codec, "replace"))


def _from_file(path: str | os.PathLike[str]) -> Attachment:
    expect("An attachment", path, str | os.PathLike, "an Attachment or a file's path")
    label = f"The attachment {quoted(os.fsdecode(path)[:_MAX_NAME])}"
    data = read_given_file(label, path, 4 * MAX_TEXT_BYTES + 4)  # UTF-32 is the widest
    return Attachment(os.path.basename(os.fsdecode(path)), data)


def _image_type(label: str, data: bytes) -> str | None:
    # Its package brings all of the file tools, which making a text attachment need not load.
    from harness_tools.fs.images import MAX_IMAGE_BYTES, image_type, is_intact

    kind = image_type(data)
    if kind and len(data) > MAX_IMAGE_BYTES:
        raise BridgeError(f"{label} is an image of over 3.75 MB. Attach a smaller copy.")
    if kind and not is_intact(kind, data):
        raise BridgeError(f"{label} is an image that is cut short. Save it again.")
    return kind


def _too_much_text(label: str) -> BridgeError:
    return BridgeError(f"{label} is over 1 MB. Put it in a file in the root, and name that file.")

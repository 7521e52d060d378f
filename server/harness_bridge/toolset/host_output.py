"""Sorts what a host's function returned into text, images and files."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import PydanticSerializationError, to_json

from harness_bridge.toolset.host_files import FileWrite
from harness_tools.errors import ToolError
from harness_tools.fs.images import MAX_IMAGE_BYTES, image_type, is_intact
from harness_tools.results import Image

_MAX_IMAGES = 20


@dataclass(frozen=True)
class HostOutput:
    """The value of one call of a host's function."""

    text: str
    images: tuple[Image, ...] = ()
    files: tuple[FileWrite, ...] = ()


def sort_output(tool: str, value: Any, declared: TypeAdapter[Any]) -> HostOutput:
    """Images and files count alone or in a list or tuple. Any other value is text, or JSON."""
    if isinstance(value, str):
        return HostOutput(value)
    parts = value if isinstance(value, list | tuple) else [value]
    try:
        if any(isinstance(part, FileWrite) or _image_type(part) for part in parts):
            return _from_parts(tool, parts)
        return HostOutput(declared.dump_json(value).decode())
    except PydanticSerializationError:
        raise ToolError(
            "failed",
            f"{tool} returned something that is neither JSON nor a PNG, JPEG, GIF or WebP image. "
            "An image or a FileWrite must stand alone, or directly in a list. Tell the user.",
        ) from None


def _from_parts(tool: str, parts: list[Any] | tuple[Any, ...]) -> HostOutput:
    lines, images, files = [], [], []
    for part in parts:
        if isinstance(part, FileWrite):
            files.append(part)
        elif kind := _image_type(part):
            images.append(_checked(tool, Image(bytes(part), kind)))
            lines.append(f"[Image {len(images)}: {kind}, {len(part):,} bytes]")
        elif part is not None:
            lines.append(part if isinstance(part, str) else to_json(part).decode())
    if len(images) > _MAX_IMAGES:
        raise ToolError("too_large", f"{tool} returned over {_MAX_IMAGES} images. Ask for fewer.")
    return HostOutput("\n".join(lines), tuple(images), tuple(files))


def _image_type(part: object) -> str | None:
    return image_type(bytes(part[:16])) if isinstance(part, bytes | bytearray) else None


def _checked(tool: str, image: Image) -> Image:
    if len(image.data) > MAX_IMAGE_BYTES:
        raise ToolError(
            "too_large", f"{tool} returned an image of over 3.75 MB. Ask for a smaller one."
        )
    if not is_intact(image.mime_type, image.data):
        raise ToolError("failed", f"{tool} returned an image that is cut short. Tell the user.")
    return image

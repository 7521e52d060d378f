"""Refuses, before a turn begins, what its harness could not honour."""

from collections.abc import Sequence

from harness_bridge.base.attachments import Attachment
from harness_bridge.errors import BridgeError
from harness_manifests import Manifest, manifests

_LACKS = {"images": "cannot be given an image"}


def require_capability(manifest: Manifest, capability: str) -> None:
    if capability not in manifest.capabilities:
        able = [other.id for other in manifests().values() if capability in other.capabilities]
        raise BridgeError(
            f"{manifest.name} {_LACKS[capability]}. Leave that out, or use {' or '.join(able)}."
        )


def check_attachments(manifest: Manifest, attachments: Sequence[Attachment]) -> None:
    if any(isinstance(attachment.content, bytes) for attachment in attachments):
        require_capability(manifest, "images")

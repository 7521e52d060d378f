"""Refuses, before a turn begins, what its harness could not honour."""

from collections.abc import Sequence

from harness_bridge.base.attachments import Attachment
from harness_bridge.errors import BridgeError
from harness_bridge.ledger.state import Terms
from harness_manifests import Manifest, manifests

_LACKS = {
    "images": "cannot be given an image",
    "effort": "has no setting for effort",
    "deltas": "does not report text as it is written (deltas)",
    "cost_usd": "reports no cost, so cost_usd cannot be limited",
}


def check_attachments(manifest: Manifest, attachments: Sequence[Attachment]) -> None:
    if any(isinstance(attachment.content, bytes) for attachment in attachments):
        _require(manifest, "images")


def check_capabilities(manifest: Manifest, terms: Terms) -> None:
    wanted = {"effort": terms.effort, "deltas": terms.deltas, "cost_usd": terms.limits.cost_usd}
    for capability, value in wanted.items():
        if value:
            _require(manifest, capability)


def _require(manifest: Manifest, capability: str) -> None:
    if capability not in manifest.capabilities:
        able = [other.id for other in manifests().values() if capability in other.capabilities]
        raise BridgeError(
            f"{manifest.name} {_LACKS[capability]}. Leave that out, or use {' or '.join(able)}."
        )

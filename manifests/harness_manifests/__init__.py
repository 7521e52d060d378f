"""Everything that is specific to one harness, a folder each. Internal to harness-bridge.

`contract.py` says what a folder provides.
"""

from harness_manifests.contract import adapter
from harness_manifests.launching import SERVER_NAME
from harness_manifests.manifest import Manifest, manifests

__all__ = ["SERVER_NAME", "Manifest", "adapter", "manifests"]

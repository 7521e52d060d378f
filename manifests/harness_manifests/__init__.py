"""All that is true of each harness, a folder each. Internal to harness-bridge.

A folder holds `manifest.toml`, and is a package that provides the members of `Adapter`.
"""

from harness_manifests.adapter import Adapter, adapter
from harness_manifests.launching import SERVER_NAME
from harness_manifests.manifest import Manifest, manifests

__all__ = ["SERVER_NAME", "Adapter", "Manifest", "adapter", "manifests"]

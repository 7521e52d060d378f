"""What is known of each harness without running it. It loads quickly, for tab completion."""

from harness_manifests import Manifest, manifests

__all__ = ["Manifest", "manifests"]

"""What package managers need in the sandbox: the user's settings and caches, and no tokens."""

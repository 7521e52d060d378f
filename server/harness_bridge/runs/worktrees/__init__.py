"""A run's own git worktree: making it ready, applying it to the checkout, and removing it."""

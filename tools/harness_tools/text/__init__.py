"""Content without I/O: encodings, changes, diffs, patches, and text that is safe to show."""

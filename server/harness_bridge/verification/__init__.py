"""Shows that an installed program, started by our recipe, has only the bridge."""

"""Coverage-guided fuzzing of what parses text from a model or a repository."""

"""A model that follows a script, in the wire formats that the harnesses speak."""

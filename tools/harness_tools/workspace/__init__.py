"""The folder that tools act on: its paths, what a client has read, and the one write path."""

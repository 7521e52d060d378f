"""The Python API, and all else that the command line stands on."""

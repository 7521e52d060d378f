"""What the tests share: isolation, a project to work on, and clients for it."""

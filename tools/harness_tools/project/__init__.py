"""What a project says about itself. Nothing here runs a program."""

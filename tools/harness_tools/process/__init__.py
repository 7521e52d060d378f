"""Starting programs, and the tasks that read from them."""

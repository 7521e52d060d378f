"""The private network of a run's commands, and its doors: the proxy, and ports in and out."""

"""The tools that a run offers: built in, a host's, and those of upstream servers."""

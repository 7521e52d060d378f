"""What the commands show on a terminal, and how they ask."""

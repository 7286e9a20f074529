"""A module's metadata: its table of nodes, its flags and its debug info."""

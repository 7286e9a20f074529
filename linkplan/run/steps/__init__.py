"""Each kind of step: what its key covers, what it does, and how its result is packed."""

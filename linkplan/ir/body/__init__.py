"""One function's body, opened into blocks and instructions that are themselves still text."""

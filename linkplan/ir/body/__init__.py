"""Function bodies, opened for change: blocks of instructions, each still held as its text."""

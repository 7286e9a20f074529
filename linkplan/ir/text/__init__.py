"""Reads and writes LLVM's text. Start at `reader.py`, which runs the stages of reading."""

"""Helpers of the built-in passes, which may not import each other."""

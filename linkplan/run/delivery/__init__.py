"""Putting outputs, reports and the depfile in place."""

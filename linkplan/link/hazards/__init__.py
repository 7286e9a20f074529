"""Warnings about a finished link that is valid IR, but probably not what was meant."""

PASSED_IN_MEMORY = ("byval", "sret")  # parameters that look like pointers, but are not passed so

"""Warnings about a finished link that is valid IR, but probably not what was meant."""

# With these, a parameter is not passed where its type alone would put it.
PASSED_ELSEWHERE = ("byval", "sret", "inreg")

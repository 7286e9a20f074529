"""Quick scans of a module's text, which find one thing without parsing the rest.

These scans and the top level in `text/` are all that a link reads if it does not verify. The
grammar is the authority on syntax, and tests check each scan against it. A scan stays only while a
benchmark shows that it pays.
"""

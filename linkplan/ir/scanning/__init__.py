"""Quick looks at a module's text, without parsing it.

These scans and the top level in `text/` are all that a plain link reads. The grammar is the
authority on syntax, and tests hold them to it.
"""

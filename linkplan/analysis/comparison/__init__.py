"""What differs between two modules, apart from all that a linker is free to choose.

Three steps take those choices out. `pairing.py` decides which symbol is which, whatever their
suffixes. `parts.py` gives equal types, attribute groups, metadata and anonymous constants equal
numbers, whatever their names. `lines.py` then compares line by line, whatever values are called.
`identities.py` covers the few nodes whose content does not say all. Start at `modules.py`.
"""

"""Writes a module as bitcode. Start at `writer.py`.

Bitcode numbers its types, attributes and metadata across the whole module, and those numbers are
known only when every symbol has been seen. So symbols are first *encoded*, in any process and any
order, as tokens that still name such things (`tokens.py`). The names are then numbered, and the
tokens are *emitted* as bits.

A body or an initializer that comes as a section is encoded already, and only its holes have to be
filled (`relocation.py`). Any other is encoded from its text (`functions.py`, `constants.py`).
"""

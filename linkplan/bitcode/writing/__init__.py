"""Writes a module as bitcode. Start at `writer.py`.

Bitcode numbers its types, attributes and metadata across the whole module, and those numbers are
known only when every function has been read. So symbols are first *drafted*, in any process and
any order, as tokens that still name such things (`tokens.py`). The names are then numbered, and
the drafts are *spelled* as bits.

The verifier parses and checks each distinct line of the functions once, as a template such as
`% = add i32 %, 1`. Each template is laid out just once too, as a *shape* (`shapes.py`), and a
function only fills in its operands (`functions.py`).
"""

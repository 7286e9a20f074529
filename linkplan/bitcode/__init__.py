"""LLVM bitcode.

The facts of the format are in `blocks.py`, `records.py` and `layouts.py`. `reading/` turns records
into text, and `writing/` turns text into records. `sections.py` goes from records to records, with
the help of `relocators.py` and `typing_rules.py`.

A new form of instruction needs its layout in `layouts.py` and its printer in
`reading/instructions.py`. If its record holds more than its operands in their order, it also needs
a rule in `writing/instructions.py`; if it takes only certain types, one in `typing_rules.py`.
"""

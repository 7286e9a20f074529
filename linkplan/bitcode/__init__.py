"""LLVM bitcode.

The facts of the format are in `blocks.py`, `records.py` and `layouts.py`. `reading/` turns records
into text, and `writing/` turns text into records. `sections.py` goes from records to records.
"""

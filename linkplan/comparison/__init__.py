"""What differs between two modules in meaning: in what LLVM would read, apart from names and order.

Start at `modules.py`. A comparison has four steps:

    canonical.py    prints each module in one canonical form, so that spelling makes no difference.
                    It uses `printer.py`, `folding.py` and `intrinsics.py`.
    pairing.py      decides which old symbol is which new one, even if a link has renamed it.
    equivalence.py  decides which types, metadata nodes and anonymous constants are equal.
    lines.py        compares two paired symbols line by line, whatever their values are called.

Types, metadata nodes and constants such as string literals are called *anonymous* here: their names
mean nothing, and so they are compared by content wherever a line mentions them.
"""

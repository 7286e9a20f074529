"""What differs between two modules in meaning: in what LLVM would read, apart from names and order.

Start at `modules.py`. A comparison has three steps:

    canonical.py    prints each module in one canonical form, so that spelling makes no difference.
                    It uses `printer.py` and `folding.py`.
    matching.py     decides which thing of the old module is which of the new one.
    modules.py      lists the symbols that have no partner, and compares the others line by line.

Types, metadata nodes and constants such as string literals are called *anonymous* here: their names
mean nothing, and so they are compared by content wherever a line mentions them.
"""

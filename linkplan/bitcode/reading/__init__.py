"""Bitcode, read into the same Module that `llvm-dis` text would give, and only as far as is asked.

Start at `reader.py`. From the bottom up:

    bits, abbreviations, stream     bits to records
    container, producers, header    a file's modules, who wrote them, and their symbols' names
    types, attributes, constants    what records refer to by number, gathered in `tables`
    literals, spelling              numbers, strings and keywords as text
    metadata, debug_info, nodes     metadata, a node at a time
    function, outline, body         a function; `instructions/` spells its lines
    symbols                         each symbol's header
    upgrades, old_debug_info        what LLVM 12 and earlier wrote in another way
"""

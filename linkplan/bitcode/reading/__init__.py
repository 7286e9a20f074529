"""Bitcode, read into the same Module that `llvm-dis` text would give, and only as far as is asked.

Start at `reader.py`. From the bottom up:

    decoders, stream                        bits to records
    container, tables                       a file's modules, and what they refer to by number
    fields, types, attributes, constants    those things as text
    metadata, debug_info, nodes             metadata, a node at a time
    function, frame, instructions, calls    a function's body
    symbols                                 each symbol's header
    upgrades                                what older LLVMs wrote in another way
    symtab, thin_index                      what a file defines, read without decoding its IR
"""

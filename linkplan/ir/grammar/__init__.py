"""The grammar of LLVM's text: from what a module stores to values that can be examined.

    parse_operation("add nsw i32 %a, 1")     operations.py
    parse_body(symbol.body)                  symbols.py
    parse_signature(symbol)                  symbols.py
    parse_constant("[i8 1, i8 2]", type)     constants.py
    parse_attributes("nounwind #0")          attributes.py
    parse_metadata("!DILocation(line: 3)")   metadata.py

Each `parse_` function takes a whole text. The `read_` functions take a `Cursor`, and move it on.

It needs nothing but the text, and for the type of a result the module's structs. Text stays the
storage: each value knows where it stands, so that a change is a splice.
What is not syntax raises `cursor.Mistake`; whether the types fit is for `linkplan.verify`.

A later LLVM may print keywords that the tables lack. Such a flag or attribute is read as one, such
an instruction becomes an operation that is not `is_known`, and both are noted in `new_words`.
"""

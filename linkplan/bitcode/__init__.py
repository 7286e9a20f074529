"""LLVM bitcode. The facts of the format are here; `reading/` decodes it."""

"""LLVM's keywords, one row each: the name, the bitcode code, and the versions that have it.

The grammar, the verifier, the bitcode reader and writer, the dialects and the inliner all derive
from these rows, and keep no list of their own.
"""

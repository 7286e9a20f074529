"""LLVM IR in memory, and its text reader and writer."""

"""LLVM bitcode, read into the same Module that the producer's own `llvm-dis` text would give."""

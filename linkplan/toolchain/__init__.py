"""The only place that starts clang, opt, llc, llvm-as or llvm-dis."""

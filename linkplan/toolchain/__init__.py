"""The only place that starts clang, opt, llc or another of LLVM's programs."""

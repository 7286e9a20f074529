"""Link LLVM IR from a YAML plan, in pure Python."""

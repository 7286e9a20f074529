"""LLVM IR in memory. Start at `module.py`, and then `input_file.py`."""

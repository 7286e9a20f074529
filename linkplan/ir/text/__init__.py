"""LLVM's text. `reader.py` runs the stages of reading in order, and `writer.py` goes back."""

"""The stages of reading text IR; `ir/reader.py` runs them in order."""

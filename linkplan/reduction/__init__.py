"""Shrinks a plan and its inputs for as long as a failure stays. Start at `reducer.py`."""

"""Runs a plan: its outputs are written, and its journal is returned. Start at `executor.py`.

A run first makes the whole graph of steps (`graph.py`), which runs nothing. One scheduler then
brings those steps up to date (`scheduler.py`); it knows nothing of plans or IR. What the steps
found becomes the journal (`records.py`), and only then are files put in place (`delivery.py`).
"""

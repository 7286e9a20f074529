"""Runs a plan: its outputs are written, and its journal is returned. Start at `executor.py`.

A run first makes the whole graph of steps (`graph.py` and `outputs.py`), which runs nothing. One
scheduler then brings those steps up to date (`scheduler.py`); it knows nothing of plans or IR. What
the steps found becomes the journal (`records.py`), and only then are files put in place
(`delivery.py`). The steps themselves are in `compiling.py`, `inputs.py`, `libraries.py`,
`building.py`, `encoding.py`, `codegen.py`, `packaging.py` and `examining.py`.
"""

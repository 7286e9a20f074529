"""From a pipeline to a schedule, by the passes' contracts. Start at `scheduler.py`."""

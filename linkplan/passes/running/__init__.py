"""Running a schedule on a module. Start at `runner.py`."""

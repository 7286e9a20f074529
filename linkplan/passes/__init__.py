"""Passes and pipelines.

base.py, properties.py    what a pass is, and its contract: the interface of plug-ins
options.py, registry.py   finding a pass by name, and setting it up
plugins.py                what becomes of a fault in another package's pass
scheduling/               from a pipeline to a schedule
running/                  running a schedule, on one core or several
builtin/                  one file for each pass, with the larger parts in inlining/ and support/
"""

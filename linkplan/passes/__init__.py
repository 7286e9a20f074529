"""Passes and pipelines.

base.py, properties.py    what a pass is, and its contract: with toolkit.py, what plug-ins import
options.py, registry.py   finding a pass by name, and setting it up
schedule.py, scheduler.py from a pipeline to a schedule, by the passes' contracts
runner.py, verify_each.py running a schedule, on one core or several
builtin/                  one file for each pass. None imports another, so what they share is in
                          symbol_pass.py, opt_results.py and inlining/
"""

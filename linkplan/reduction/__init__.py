"""Shrinks a plan and its inputs for as long as a failure stays. Start at `reducer.py`.

case.py        a plan and its inputs as a value, and as files
gathering.py   the first case, from the user's plan
trials.py      whether a case still fails
minimising.py  the search for a small subset
entries.py     what can be taken out of a plan
contents.py    what can be taken out of a module
"""

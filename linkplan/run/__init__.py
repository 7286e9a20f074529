"""A plan in, its outputs and its journal out. Start at `executor.py`.

graph/        a plan's inputs and modules as steps, each with a key for all that goes into it
steps/        the kinds of step: compile, read, build, survey, write and generate
scheduling/   runs the steps that the cache lacks. It knows nothing of plans or IR
verdict/      what the steps found and what the plan expects, as the journal
delivery/     puts files in place, whole or not at all
"""

"""The linker. It first selects the symbols to link, and then moves them. Start at `linker.py`.

The module that is being built is the *destination*. An *edge* of a plan links *sources*, which are
modules or libraries, into it. A source's symbol *comes in* if the destination gets it, and is *left
behind* if not. The destination's *own content* is what it had before the first edge.
"""

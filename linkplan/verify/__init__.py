"""The verifier: LLVM's rules, over the values that the grammar returns. Start at `verifier.py`.

It must never refuse what LLVM takes. So a rule that only some versions have applies only to a
module that shows itself to be that new, and a rule that is long is left out, not approximated.
A rule that is broken raises `Mistake`.
"""

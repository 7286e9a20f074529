"""Link LLVM IR from a YAML plan, in pure Python.

The names of `api.py` are here too, imported on first use so that the command line starts fast.
"""
# ruff: noqa: F403, F405

TYPE_CHECKING = False  # as typing's, which is slow to import
if TYPE_CHECKING:
    from linkplan.api import *

__all__ = [
    "Diagnostic",
    "ImportVerdict",
    "Imported",
    "Journal",
    "Library",
    "LinkplanError",
    "Module",
    "Result",
    "import_into",
    "link_into",
    "module_bitcode",
    "module_text",
    "open_library",
    "parse_module",
    "read_module",
    "run_passes",
    "run_plan",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'linkplan' has no attribute '{name}'")
    import linkplan.api

    return getattr(linkplan.api, name)


def __dir__() -> list[str]:
    return __all__

"""Show the symbols that were added, removed or changed between two files, and the changed lines.

It compares what LLVM would read. Spelling, order, numbering, the suffixes of locals, and the names
of structs and values are no difference.
The exit status is 0 if the files are the same, 1 if not, and 2 if they cannot be compared.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from linkplan.analysis.assembly import defined_in_assembly
from linkplan.cli.console import FILE_HELP, IMAGE_HELP, misuse
from linkplan.cli.files import (
    SYMBOL_HELP,
    as_one_module,
    loaded,
    members_of,
    name_of,
    symbols_meant,
)
from linkplan.comparison.modules import differences
from linkplan.demangling import in_both_forms
from linkplan.diagnostics import LinkplanError, failure, printable
from linkplan.ir.edit import rename_symbols
from linkplan.ir.input_file import InputFile
from linkplan.ir.module import Module
from linkplan.ir.names import plain, spell
from linkplan.journal.record import Difference
from linkplan.load.formats import ImageChoice, member_name
from linkplan.run.options import STANDARD_STREAM

EXAMPLES = """\
  linkplan diff yesterday/app.bc app.bc
  linkplan diff old.a new.a main 'Shape::area'
  llvm-link a.bc b.bc | linkplan diff - linked.ll --debug-info"""

FAILURE_STATUS = 2  # as for diff and cmp, so that a script can tell it from a difference

_MAY_DIFFER = ("external", "weak", "linkonce")  # the linkages of definitions that compete
_LATER = " (definition "  # follows the name of any but the first of those


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path, metavar="OLD", help=FILE_HELP)
    add("new", type=Path, metavar="NEW", help="likewise")
    add("symbols", nargs="*", metavar="SYMBOL", help=f"compare only these: {SYMBOL_HELP}")
    add("--debug-info", action="store_true", help="compare debug info too")
    add("--image", default="", metavar="TARGET", help=IMAGE_HELP)
    add("--brief", action="store_true", help="name the symbols, and leave out their lines")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.old == arguments.new == STANDARD_STREAM:
        raise misuse("standard input can be read only once")
    compared = list(_counterparts(arguments.old, arguments.new, arguments.image))
    only = None
    if arguments.symbols:
        modules = [module for _, old, new in compared for module in (old, new)]
        names = [name for each in modules for name in (*each.symbols, *defined_in_assembly(each))]
        absent = f"neither {name_of(arguments.old)} nor {name_of(arguments.new)} mentions"
        only = {name for asked in arguments.symbols for name in symbols_meant(asked, names, absent)}
        only |= {name for name in names if spell("@", plain(name).partition(_LATER)[0]) in only}
    found = [
        (member, difference)
        for member, old, new in compared
        for difference in differences(
            InputFile.of(old), InputFile.of(new), debug_info=arguments.debug_info, only=only
        )
    ]
    if found:
        print("\n".join(map(printable, _lines(found, brief=arguments.brief))), flush=True)
    return 1 if found else 0


def _counterparts(
    old_path: Path, new_path: Path, image: str
) -> Iterable[tuple[str, Module, Module]]:
    """Files with the same members or images go one by one. Any others are linked first."""
    old_name, new_name = name_of(old_path), name_of(new_path)
    images = ImageChoice(image) if image else None
    old, new = members_of(old_path, images), members_of(new_path, images)
    names = [member_name(member.name, old_name) for member in old]
    new_names = [member_name(member.name, new_name) for member in new]
    is_each_named = all(names) or any(member.target for member in old)  # the host's has no name
    if is_each_named and names == new_names:
        return zip(names, loaded(old), loaded(new), strict=True)
    if not image and any(member.target for member in (*old, *new)):
        raise _which_image(old_name, new_name)
    olds, news = loaded(old), loaded(new)
    if [""] not in (names, new_names):  # a lone module is compared with what a link would keep
        olds, news = _with_later_definitions_renamed(olds), _with_later_definitions_renamed(news)
    return [("", as_one_module(olds, old_name), as_one_module(news, new_name))]


def _which_image(old_name: str, new_name: str) -> LinkplanError:
    message = f"{old_name} and {new_name} do not have the same images, so they cannot be paired"
    advice = "name one with `--image`; `linkplan symbols` lists them"
    return failure("ambiguous-image", message, help=advice)


def _with_later_definitions_renamed(members: list[Module]) -> list[Module]:
    """The second definition of `f` becomes `f (definition 2)`, since the link would drop it.

    A program can get that one instead of the first. The copies of an ODR definition are all equal.
    """
    seen: Counter[str] = Counter()
    renamed = []
    for member in members:
        renames, symbols = {}, dict(member.symbols)
        for name, symbol in member.symbols.items():
            if not symbol.is_declaration and symbol.linkage in _MAY_DIFFER:
                seen[name] += 1
                if seen[name] > 1:
                    renames[name] = spell("@", f"{plain(name)}{_LATER}{seen[name]})")
                    symbols[name] = symbol._replace(comdat="")
        renamed.append(rename_symbols(replace(member, symbols=symbols), renames))
    return renamed


def _lines(found: list[tuple[str, Difference]], *, brief: bool) -> Iterator[str]:
    for member, (change, kind, name, edits) in found:
        yield f"{change} {kind} {in_both_forms(name)}{member and ' in '}{member}"
        if change == "changed" and not brief:
            yield from (f"{mark} {text}" for mark, text in edits)
    counts = Counter(difference.change for _, difference in found)
    yield ", ".join(f"{count:,} {change}" for change, count in sorted(counts.items()))

"""`check`: FileCheck lines matched against a module's text, by the `filecheck` library."""

import io
import re
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import Options
from filecheck.parser import Parser, pattern_for_opts

_LINES_BEFORE, _LINES_AFTER, _LINE_WIDTH = 2, 4, 160
_COLOUR = re.compile(r"\x1b\[\d+m")
_COMPLAINT = re.compile(r"^check:(\d+):(?:\d+ | error: )(.*)", re.MULTILINE)
_POINTED_AT = re.compile(r"^(Possible intended match at:\n|Matching at: )ir:.*\n(.*)", re.MULTILINE)


class Miss(NamedTuple):
    line: int  # among the check lines, from 1
    message: str
    nearby: str = ""  # the IR near it, with line numbers


def first_miss(check_lines: str, ir: str) -> Miss | None:
    options = Options(match_filename="check", input_file="ir", allow_empty=True)
    parser = Parser(options, io.StringIO(check_lines), *pattern_for_opts(options))
    scanned = FInput("ir", ir)
    printed = io.StringIO()
    try:
        # The library tells what it found only by printing it.
        with redirect_stdout(io.StringIO()), redirect_stderr(printed):
            if Matcher(options, scanned, parser).run() == 0:
                return None
    except (re.error, RuntimeError, AssertionError) as refusal:
        return Miss(1, f"these check lines cannot be used: {refusal}")
    told = _COLOUR.sub("", printed.getvalue())
    complaint = _COMPLAINT.search(told)
    if complaint is None:
        return Miss(1, "there is no `CHECK:` line")
    position, remark = min(scanned.range.start, len(ir)), "the search began here"
    if pointed := _POINTED_AT.search(told):
        # It quotes the line, but its line number is not reliable.
        lead, line = pointed.groups()
        if lead.startswith("Matching"):
            position, remark = ir.rfind(line, 0, position + len(line)), "it matches here"
        else:
            position, remark = ir.find(line, ir.rfind("\n", 0, position) + 1), "the nearest match"
    return Miss(max(int(complaint[1]), 1), complaint[2], _around(ir, max(position, 0), remark))


def _around(ir: str, position: int, remark: str) -> str:
    marked = ir.count("\n", 0, position)
    first = max(marked - _LINES_BEFORE, 0)
    lines = ir.split("\n", marked + _LINES_AFTER + 1)[first : marked + _LINES_AFTER + 1]
    return "\n".join(
        f"{number + 1:5} : {line[:_LINE_WIDTH]}{f'    <- {remark}' * (number == marked)}".rstrip()
        for number, line in enumerate(lines, first)
    )

"""Checks a whole module, part by part, and words each fault as a diagnostic."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, did_you_mean
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.attributes import KEYWORDS, is_new_word
from linkplan.ir.grammar.bodies import read_body
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import NAME, plain, shown
from linkplan.ir.scanning.references import references, symbol_references
from linkplan.ir.tables.keywords import NEWEST, OLDEST
from linkplan.regexes import regex
from linkplan.verify.bodies import Body, ControlFlow, instruction_faults
from linkplan.verify.context import Context, NotKnown
from linkplan.verify.debug_info import DebugInfoRules
from linkplan.verify.lines import CheckedLines
from linkplan.verify.operations import ConstantRules
from linkplan.verify.symbols import Parts, SymbolRules, check_list, parts_of

MAX_FAULTS = 20

_NO_TEXT = Cursor("")
_POINTER_TO_A_STRUCT = regex(rf"§{NAME}\*+")
_LIKE_A_TYPO = 0.8  # how similar a word is to a keyword, by difflib's measure


class Fault(NamedTuple):
    subject: str  # the name of a symbol, a type, an attribute group or a metadata node
    message: str
    lines: int = 0  # how far below the start of its subject it is
    code: str = "invalid-ir"
    help: str = ""
    severity: Literal["error", "warning"] = "error"
    is_of_debug_info: bool = False  # LLVM then drops all the module's debug info, and goes on
    may_be_newer: bool = False  # it has syntax that is not known, and that is no obvious typo

    def diagnostic(self, module: Module) -> Diagnostic:
        """Placed at its symbol, or else in the module."""
        symbol = module.symbols.get(self.subject)
        subject = f"{symbol.kind} `{plain(symbol.name)}`" if symbol else f"`{shown(self.subject)}`"
        place = symbol.origin if symbol else Place(module.name)
        message = f"in {subject}: {self.message}"
        return Diagnostic(self.severity, self.code, message, place, help=self.help)


class Verifier:
    """It remembers the bodies that it found sound, so a later call reads only what changed.

    If it is `open_ended`, the module may be from an LLVM that is later than the tables. A part that
    has a keyword which they lack is then not judged.
    """

    def __init__(self, *, open_ended: bool) -> None:
        self._open_ended = open_ended
        self._sound: set[Symbol] = set()

    def faults(self, module: Module, *, unused_too: bool = False) -> list[Fault]:
        """Types, groups and nodes that nothing uses are never written, and so may be let be.

        `unused_too` is for an input, in which the reader has found what every reference leads to.
        """
        if unused_too:
            tables = [*module.types, *module.attribute_groups, *module.metadata]
        else:
            tables, dangling = _follow_references(module)
            if dangling:  # the other rules need every reference to lead somewhere
                return dangling[:MAX_FAULTS]
        names = [*tables, *module.named_metadata, *module.symbols]
        return self._faults(names, Context(module))

    def faults_of(self, names: Iterable[str], module: Module) -> list[Fault]:
        """Those of some symbols, types, groups, nodes or lists, but for references that dangle."""
        tables = (
            module.symbols, module.types, module.attribute_groups, module.metadata,
            module.named_metadata,
        )  # fmt: skip
        known = [name for name in names for table in tables if name in table]
        return self._faults(known, Context(module))

    def dangling(self, module: Module) -> list[Fault]:
        return _follow_references(module)[1][:MAX_FAULTS]

    def errors(self, module: Module) -> list[Diagnostic]:
        """For a module that linkplan made, in which the warnings are errors too."""
        return [
            fault.diagnostic(module)._replace(severity="error") for fault in self.faults(module)
        ]

    def _faults(self, names: Sequence[str], context: Context) -> list[Fault]:
        """The rules of symbols look into the tables and the headers, so those must be sound."""
        faults = _first(self._part_faults(names, context))
        return faults or _first(self._symbol_faults(names, context))

    def _part_faults(self, names: Sequence[str], context: Context) -> Iterator[Fault]:
        module = context.module
        for name in Parts(context).doubtful(names):
            for text, rule in parts_of(name, module):
                cursor = Cursor(text)
                yield from self._judge(name, partial(rule, cursor, context), cursor)

    def _symbol_faults(self, names: Sequence[str], context: Context) -> Iterator[Fault]:
        rules, debug_rules = SymbolRules(context), DebugInfoRules(context)
        check_constant = ConstantRules(context).check
        templates = CheckedLines(context, check_constant, bool(context.module.typed_pointers))
        for name in filter(context.module.named_metadata.__contains__, names):
            yield from self._judge(name, partial(check_list, name, context))
        for name in filter(context.module.symbols.__contains__, names):
            symbol = context.module.symbols[name]
            faults = self._judge(name, partial(_header_faults, symbol, rules, debug_rules))
            if symbol.kind == "function" and symbol.body and symbol not in self._sound:
                faults += self._body_faults(symbol, templates, debug_rules)
                if not faults:
                    self._sound.add(symbol)
            yield from faults
        if nested := list(
            debug_rules.nested_definitions(filter(context.module.metadata.__contains__, names))
        ):
            message = (
                "this definition's scope is a type with an identifier, so it needs a `declaration`"
            )
            for name in sorted(set(nested).intersection(_follow_references(context.module)[0])):
                yield Fault(name, message, severity="warning", is_of_debug_info=True)

    def _body_faults(
        self, function: Symbol, templates: CheckedLines, debug: DebugInfoRules
    ) -> list[Fault]:
        """Only a body with a fault is parsed whole, to see all its faults and any new keywords."""
        with suppress(LinkplanError):
            # No rule looks at a pointee, and without those far more lines are alike.
            text = _POINTER_TO_A_STRUCT.sub("i8*", function.body)
            if not _body_mistakes(Body(function, text, templates), debug):
                return []
        cursor = Cursor(function.body)
        return self._judge(
            function.name,
            partial(_parsed_body_mistakes, function, cursor, templates, debug),
            cursor,
        )

    def _judge(
        self,
        subject: str,
        rule: Callable[[], Iterable[Mistake] | None],
        cursor: Cursor | None = None,
    ) -> list[Fault]:
        """`rule` raises the mistake that it finds, or returns several. It may read `cursor`."""
        cursor = cursor or _NO_TEXT
        try:
            mistakes = list(islice(rule() or (), MAX_FAULTS))
            cursor.finish()
        except Mistake as mistake:
            mistakes = [mistake]
        except LinkplanError as refusal:
            return [Fault(subject, one.message, code=one.code) for one in refusal.diagnostics]
        if self._open_ended:
            mistakes = [one for one in mistakes if not _may_be_new_syntax(one, cursor)]
        elif cursor.new_words:
            word, offset = cursor.new_words[0]
            message = f"`{word[:40]}` is not a keyword of LLVM {OLDEST} to {NEWEST}"
            mistakes = [NotKnown(message, offset, word)]
        return [
            Fault(
                subject,
                one.message,
                cursor.text.count("\n", 0, one.offset),
                help=_advice(one),
                severity="warning" if isinstance(one, _Doubt) else "error",
                is_of_debug_info=isinstance(one, _BrokenDebugInfo),
                may_be_newer=_may_be_new_syntax(one, cursor) and not _is_like_a_typo(one.token),
            )
            for one in mistakes
        ]


class _Doubt(Mistake):
    """Only a warning, such as for what may be a later LLVM's instruction."""


class _BrokenDebugInfo(_Doubt):
    pass


def _header_faults(symbol: Symbol, rules: SymbolRules, debug: DebugInfoRules) -> Iterator[Mistake]:
    yield from (Mistake(message, 0) for message in rules.faults(symbol))
    yield from (_BrokenDebugInfo(message, 0) for message in debug.header_faults(symbol))


def _body_mistakes(body: Body, debug: DebugInfoRules) -> list[Mistake]:
    """Each step relies on those before it."""
    body.check_names()
    return (
        list(islice(body.use_faults(typed_pointers=False), MAX_FAULTS))
        or list(islice(ControlFlow(body).faults(), MAX_FAULTS))
        or [_BrokenDebugInfo(one.message, one.offset) for one in debug.body_faults(body)]
    )


def _parsed_body_mistakes(
    function: Symbol, cursor: Cursor, templates: CheckedLines, debug: DebugInfoRules
) -> Iterator[Mistake]:
    statements = list(read_body(cursor))
    operations = [statement.operation for statement in statements if statement.operation]
    for unknown in (operation for operation in operations if not operation.is_known):
        message = f"`{unknown.opcode[:40]}` is not an instruction of LLVM {OLDEST} to {NEWEST}"
        yield _Doubt(message, unknown.start, unknown.opcode)
    if not cursor.new_words:
        mistakes = list(instruction_faults(statements, templates.context))
        yield from mistakes or _body_mistakes(Body(function, function.body, templates), debug)


def _first(faults: Iterable[Fault]) -> list[Fault]:
    """As many as are shown. No number of warnings hides an error."""
    errors, warnings = list[Fault](), list[Fault]()
    for fault in faults:
        (errors if fault.severity == "error" else warnings).append(fault)
        if len(errors) == MAX_FAULTS:
            break
    return (errors + warnings)[:MAX_FAULTS]


def _may_be_new_syntax(mistake: Mistake, cursor: Cursor) -> bool:
    if isinstance(mistake, _Doubt):
        return False
    return is_new_word(mistake.token) or bool(cursor.new_words) or isinstance(mistake, NotKnown)


def _is_like_a_typo(word: str) -> bool:
    from difflib import get_close_matches

    return is_new_word(word) and bool(get_close_matches(word, KEYWORDS, 1, _LIKE_A_TYPO))


def _advice(mistake: Mistake) -> str:
    if not is_new_word(mistake.token):
        return ""
    return did_you_mean(mistake.token, sorted(KEYWORDS)) or (
        "a link lets a newer LLVM's keywords through if the file starts with `; ModuleID`, "
        "or with --disable-verify"
    )


def _follow_references(module: Module) -> tuple[list[str], list[Fault]]:
    """The types, groups and nodes that are used, and the references that lead nowhere."""
    tables = {"§": module.types, "#": module.attribute_groups, "!": module.metadata}
    users = [
        *((name, references(" ".join(nodes))) for name, nodes in module.named_metadata.items()),
        *((name, symbol_references(symbol)) for name, symbol in module.symbols.items()),
    ]
    seen, used, dangling = set(module.symbols), [], []
    for user, mentioned in users:
        pending = list(mentioned)
        while pending:
            name = pending.pop()
            if name in seen:
                continue
            seen.add(name)
            if name in tables.get(name[0], ()):
                used.append(name)
                pending += references(tables[name[0]][name])
            else:
                message = f"it refers to `{shown(name)}`, which the module does not have"
                dangling.append(Fault(user, message, code="undefined-reference"))
    return used, dangling

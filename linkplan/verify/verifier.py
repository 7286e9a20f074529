"""Checks a whole module, and words each fault as a diagnostic.

Nearly every module is sound, so there are two passes. The quick one checks similar texts only once,
and finds the *suspects*: the parts (`symbols.py`) and bodies (`bodies.py`) that may have a fault.
Those few are then parsed as they are written, to say what is wrong and where.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate, chain, count, groupby, islice, repeat
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from linkplan.diagnostics import Diagnostic, LinkplanError, Place, did_you_mean
from linkplan.ir.cursor import Cursor, Mistake
from linkplan.ir.grammar.attributes import KEYWORDS, is_new_word
from linkplan.ir.grammar.symbols import read_body
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain, shown
from linkplan.ir.scanning.references import references, rewrite_symbol, symbol_references
from linkplan.ir.tables.keywords import NEWEST, OLDEST
from linkplan.verify.bodies import BlockGraph, Body, instruction_faults
from linkplan.verify.context import Context, NotKnown, not_known, without_pointees
from linkplan.verify.lines import DEBUG_RECORD, CheckedLines
from linkplan.verify.symbols import SymbolRules, check_list, suspect_parts

if TYPE_CHECKING:
    from linkplan.verify.debug_info import DebugInfoRules

Item = TypeVar("Item")
Found = TypeVar("Found")

MAX_FAULTS = 20

# How much a worker checks at a time. Each takes about a twentieth of a second.
_NAMES_IN_A_BATCH, _CHARACTERS_IN_A_BATCH = 20_000, 500_000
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
    has a keyword which they lack is then not judged. A large module is checked on `jobs` cores.
    """

    def __init__(self, *, open_ended: bool, jobs: int = 1) -> None:
        self._open_ended, self._jobs = open_ended, jobs
        self._sound: set[Symbol] = set()

    def faults(self, module: Module, *, unused_too: bool = False) -> list[Fault]:
        """Types, groups and nodes that nothing uses are never written, and so are not checked.

        `unused_too` checks them all the same, and does not follow references. It is for an input,
        whose reader has already found that every name is defined.
        """
        if unused_too:
            tables = [*module.types, *module.attribute_groups, *module.metadata]
        else:
            tables, dangling = _follow_references(module)
            if dangling:  # the other rules need every reference to lead somewhere
                return dangling[:MAX_FAULTS]
        return self.faults_of([*tables, *module.named_metadata, *module.symbols], module)

    def faults_of(self, names: Sequence[str], module: Module) -> list[Fault]:
        """Those of some symbols, types, groups, nodes or lists, but for references that dangle."""
        context = Context(module)
        # The rules of symbols look into the tables and the headers, so those must be sound first.
        faults = _first(self._part_faults(names, context))
        return faults or _first(self._symbol_faults(names, context))

    def dangling(self, module: Module) -> list[Fault]:
        return _follow_references(module)[1][:MAX_FAULTS]

    def errors(self, module: Module) -> list[Diagnostic]:
        """For a module that linkplan made, in which the warnings are errors too."""
        return [
            fault.diagnostic(module)._replace(severity="error") for fault in self.faults(module)
        ]

    def _part_faults(self, names: Sequence[str], context: Context) -> Iterator[Fault]:
        batches = _batches(names, repeat(1), _NAMES_IN_A_BATCH)
        parts = self._in_parallel(partial(suspect_parts, context=context), batches)
        positions = dict(zip(names, count())) if parts else {}
        for owner, text, rule in sorted(parts, key=lambda part: positions[part.owner]):
            cursor = Cursor(text)
            yield from self._judge(owner, partial(rule, cursor, context), cursor)

    def _symbol_faults(self, names: Sequence[str], context: Context) -> Iterator[Fault]:
        module, rules = context.module, _Rules(context)
        no_text = Cursor("")
        for name in filter(module.named_metadata.__contains__, names):
            yield from self._judge(name, partial(check_list, name, context), no_text)
        symbols = [module.symbols[name] for name in names if name in module.symbols]
        rules.headers.check_signatures(symbols)
        suspects = self._suspect_bodies(symbols, rules)
        for symbol in symbols:
            yield from self._judge(symbol.name, partial(rules.header_mistakes, symbol), no_text)
            if symbol.name in suspects:
                cursor = Cursor(symbol.body)
                rule = partial(rules.parsed_body_mistakes, symbol, cursor)
                yield from self._judge(symbol.name, rule, cursor)
        yield from rules.nested_definitions(names)

    def _suspect_bodies(self, symbols: list[Symbol], rules: "_Rules") -> set[str]:
        functions = [
            one for one in symbols if one.kind == "function" and one.body and one not in self._sound
        ]
        batches = _batches(functions, (len(one.body) for one in functions), _CHARACTERS_IN_A_BATCH)
        suspects = set(self._in_parallel(rules.suspect_bodies, batches))
        self._sound.update(one for one in functions if one.name not in suspects)
        return suspects

    def _in_parallel(
        self, check: Callable[[list[Item]], list[Found]], batches: list[list[Item]]
    ) -> list[Found]:
        results: Iterable[list[Found]] = map(check, batches)
        if self._jobs > 1 and len(batches) > 1:
            from linkplan.workers import on_workers

            results = on_workers(check, batches, self._jobs)
        return list(chain.from_iterable(results))

    def _judge(
        self, subject: str, rule: Callable[[], Iterable[Mistake] | None], cursor: Cursor
    ) -> list[Fault]:
        """Runs `rule`, which raises one mistake or returns several, and words each as a fault.

        `cursor` is over the text that the rule reads, and gives the lines and the unknown keywords.
        """
        try:
            mistakes = list(islice(rule() or (), MAX_FAULTS))
            cursor.finish()
        except Mistake as mistake:
            mistakes = [mistake]
        except LinkplanError as refusal:
            return [Fault(subject, one.message, code=one.code) for one in refusal.diagnostics]
        if not mistakes and not cursor.new_words:
            return []
        if self._open_ended:
            mistakes = [one for one in mistakes if not _may_be_new_syntax(one, cursor)]
        elif cursor.new_words:
            mistakes = [not_known(*cursor.new_words[0])]
        return [
            Fault(
                subject,
                one.message,
                cursor.text.count("\n", 0, one.offset),
                help=_advice(one),
                severity="warning" if isinstance(one, _Warning) else "error",
                is_of_debug_info=isinstance(one, _BrokenDebugInfo),
                may_be_newer=_may_be_new_syntax(one, cursor) and not _is_like_a_typo(one.token),
            )
            for one in mistakes
        ]


class _Warning(Mistake):
    """A mistake that is no error, such as what may be a later LLVM's instruction."""


class _BrokenDebugInfo(_Warning):
    """LLVM drops the module's debug info for it, and goes on."""


class _Rules:
    """The rules of one module's symbols, for use once all its parts are sound."""

    def __init__(self, context: Context) -> None:
        self._context, self.headers = context, SymbolRules(context)
        self._lines = CheckedLines(context, typed_pointers=False)

    @cached_property
    def _debug_info(self) -> "DebugInfoRules":
        from linkplan.verify.debug_info import DebugInfoRules

        return DebugInfoRules(self._context)

    def header_mistakes(self, symbol: Symbol) -> Iterator[Mistake]:
        for message in self.headers.faults(symbol):
            yield Mistake(message, 0)
        if "!dbg" in symbol.attachments:
            for message in self._debug_info.header_faults(symbol):
                yield _BrokenDebugInfo(message, 0)

    def suspect_bodies(self, functions: list[Symbol]) -> list[str]:
        return [function.name for function in functions if not self._is_sound(function)]

    def _is_sound(self, function: Symbol) -> bool:
        try:
            return not self._body_mistakes(rewrite_symbol(function, without_pointees), self._lines)
        except LinkplanError:
            return False

    def parsed_body_mistakes(self, function: Symbol, cursor: Cursor) -> Iterator[Mistake]:
        """Parses the whole body, to see all its faults and any keywords that the tables lack."""
        statements = read_body(cursor)
        operations = [statement.operation for statement in statements if statement.operation]
        for unknown in (operation for operation in operations if not operation.is_known):
            message = f"`{unknown.opcode[:40]}` is not an instruction of LLVM {OLDEST} to {NEWEST}"
            yield _Warning(message, unknown.start, unknown.opcode)
        if not cursor.new_words:
            context = self._context
            lines = CheckedLines(context, typed_pointers=bool(context.module.typed_pointers))
            mistakes = list(instruction_faults(statements, context))
            yield from mistakes or self._body_mistakes(function, lines)

    def _body_mistakes(self, function: Symbol, lines: CheckedLines) -> list[Mistake]:
        """Each step relies on those before it."""
        body = Body(function, function.body, lines)
        body.check_names()
        mistakes = list(islice(body.use_faults(typed_pointers=False), MAX_FAULTS))
        mistakes = mistakes or list(islice(BlockGraph(body).faults(), MAX_FAULTS))
        if mistakes or not ("!dbg" in function.attachments or DEBUG_RECORD in body.kinds):
            return mistakes
        return [
            _BrokenDebugInfo(one.message, one.offset) for one in self._debug_info.body_faults(body)
        ]

    def nested_definitions(self, names: Sequence[str]) -> Iterator[Fault]:
        module = self._context.module
        subprograms = [name for name in names if "!DISubprogram" in module.metadata.get(name, "")]
        if subprograms and (nested := set(self._debug_info.nested_definitions(subprograms))):
            message = (
                "this definition's scope is a type with an identifier, so it needs a `declaration`"
            )
            for name in sorted(nested.intersection(_follow_references(module)[0])):
                yield Fault(name, message, severity="warning", is_of_debug_info=True)


def _batches(items: Sequence[Item], sizes: Iterable[int], batch_size: int) -> list[list[Item]]:
    """Runs of items whose sizes add up to about `batch_size`."""
    runs = groupby(zip(items, accumulate(sizes), strict=False), lambda pair: pair[1] // batch_size)
    return [[item for item, _ in run] for _, run in runs]


def _first(faults: Iterable[Fault]) -> list[Fault]:
    """The first `MAX_FAULTS`, with the errors before the warnings, so that those hide none."""
    errors, warnings = list[Fault](), list[Fault]()
    for fault in faults:
        (errors if fault.severity == "error" else warnings).append(fault)
        if len(errors) == MAX_FAULTS:
            break
    return (errors + warnings)[:MAX_FAULTS]


def _may_be_new_syntax(mistake: Mistake, cursor: Cursor) -> bool:
    if isinstance(mistake, _Warning):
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

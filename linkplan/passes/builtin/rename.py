"""Renames symbols, all at once, so that two can swap.

If a new name is taken and one of the two symbols is a declaration, they become one symbol.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Self

from linkplan.analysis.assembly import Mention, inline_asm_mentions, module_asm_mentions
from linkplan.diagnostics import did_you_mean, failure, warning
from linkplan.ir.attributes import with_stack_probe
from linkplan.ir.edit import pointer_type_of, rename_symbols
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import is_numbered, plain, raw_name, spell, spell_bytes
from linkplan.journal.events import Log, Renamed
from linkplan.passes.base import ModuleContext
from linkplan.passes.options import convert
from linkplan.passes.symbol_pass import KINDS, SymbolPass


@dataclass(frozen=True)
class Rename(SymbolPass):
    name = "rename"

    pairs: tuple[tuple[str, str], ...]  # the old name and the new; both may have `*`

    @classmethod
    def from_options(cls, options: object) -> Self:
        if not options or not isinstance(options, Mapping):
            raise ValueError("it needs a mapping, as in `{rename: {old: new}}`")
        selector = {
            key: convert(options[key], tuple[str, ...], key) for key in _selector_keys(options)
        }
        pairs = tuple(
            (str(old), convert(new, str, old))
            for old, new in options.items()
            if old not in selector
        )
        if not pairs:
            raise ValueError("it needs an old and a new name, as in `{rename: {old: new}}`")
        for old, new in pairs:
            if _is_pattern(old, new) and old.count("*") != new.count("*"):
                raise ValueError(f"`{old}` and `{new}` must have the same number of `*`")
        for name in (name for pair in pairs for name in pair):
            if name.startswith("llvm."):
                raise ValueError(f"the name `{name}` is LLVM's own")
            if not name or "\0" in name:
                raise ValueError("a name can be neither empty nor have a zero byte")
        return cls(pairs, **selector)

    def run(self, module: Module, context: ModuleContext) -> Module:
        renames = self._renames(module, context.log)
        in_asm = _mentions_in_assembly(module)
        for old, new in renames.items():
            origin = module.symbols[old].origin
            reason = "the `rename` pass asks for it"
            context.log.record(Renamed(plain(new), plain(old), str(origin), reason))
            if old in in_asm:
                message = f"assembly still names `{plain(old)}`, which is now `{plain(new)}`"
                is_certain = in_asm[old] is Mention.USE and old not in renames.values()
                if is_certain and not module.symbols[old].is_declaration:
                    cure = "pass the symbol to the assembly as an operand"
                    raise failure("asm-renamed-symbol", message, origin, help=cure)
                context.log.warn(warning("asm-renamed-symbol", message, origin))

        by_new_name: dict[str, Symbol] = {}
        for name, symbol in module.symbols.items():
            new = renames.get(name, name)
            rival = by_new_name.get(new)
            by_new_name[new] = _survivor(module, new, rival, symbol) if rival else symbol
        module = replace(module, symbols={symbol.name: symbol for symbol in by_new_name.values()})
        return rename_symbols(_rename_probes(_rename_comdats(module, renames), renames), renames)

    def _renames(self, module: Module, log: Log) -> dict[str, str]:
        """An exact name wins over the patterns, and an earlier pattern over a later one."""
        selected = dict.fromkeys(symbol.name for symbol in self.select(module, log))
        exact = (pair for pair in self.pairs if not _is_pattern(*pair))
        renames = {spell("@", old): spell("@", new) for old, new in exact}
        for old in (name for name in renames if name not in module.symbols):
            message = f"`rename` names `{plain(old)}`, which the module does not have"
            hint = did_you_mean(plain(old), map(plain, module.symbols))
            if "*" in old:
                hint = "a pattern needs `*` in the new name too"
            raise failure("unknown-symbol", message, help=hint)
        for old, new in (pair for pair in self.pairs if _is_pattern(*pair)):
            matches = _substituted(old, new, (name for name in selected if not is_numbered(name)))
            if not matches:
                log.warn(warning("unknown-symbol", f"`{old}` of `rename` matches no symbol"))
            renames = {**matches, **renames}
        return {old: new for old, new in renames.items() if old in selected and old != new}


def _is_pattern(old: str, new: str) -> bool:
    """With `*` on one side only, it is part of a name, such as Julia's `julia_*_12`."""
    return "*" in old and "*" in new


def _mentions_in_assembly(module: Module) -> dict[str, Mention]:
    found = [inline_asm_mentions(module, symbol) for symbol in module.symbols.values()]
    mentions: dict[str, Mention] = {}
    for each in (module_asm_mentions(module), *found):
        mentions |= {name: how for name, how in each.items() if mentions.get(name) != Mention.USE}
    return mentions


def _rename_probes(module: Module, renames: Mapping[str, str]) -> Module:
    rewrite = partial(with_stack_probe, new_name=lambda name: renames.get(name, name))
    symbols = {n: s._replace(attributes=rewrite(s.attributes)) for n, s in module.symbols.items()}
    groups = {name: rewrite(text) for name, text in module.attribute_groups.items()}
    return replace(module, symbols=symbols, attribute_groups=groups)


def _selector_keys(options: Mapping[str, object]) -> list[str]:
    """A symbol may be called `only` or `kind`, so each is an option only where that is clear."""
    has_pattern = any(_is_pattern(old, str(new)) for old, new in options.items())
    return [
        key
        for key, value in options.items()
        if key in ("only", "kind")
        if has_pattern or not isinstance(value, str) or (key == "kind" and value in KINDS)
    ]


def _substituted(old: str, new: str, names: Iterable[str]) -> dict[str, str]:
    """The new name for each of `names` that matches the pattern `old`."""
    # Bytes are matched, since a name need not be text. Each `*` but the last takes the least.
    *pieces, last = (re.escape(piece) for piece in _pieces(old))
    middle = "".join(f"(?>(.*?){piece})" for piece in pieces[1:])
    pattern, new_pieces = re.compile(f"{pieces[0]}{middle}(.*){last}", re.DOTALL), _pieces(new)
    renames = {}
    for name in names:
        if found := pattern.fullmatch(raw_name(name)):
            raw = "".join(map(add, new_pieces, (*found.groups(), "")))
            if not raw or raw.startswith("llvm."):
                message = f"`rename` cannot give `{plain(name)}` the name `{raw}`"
                raise failure("invalid-pass-option", message)
            renames[name] = spell_bytes("@", raw)
    return renames


def _pieces(pattern: str) -> list[str]:
    return raw_name(spell("@", pattern)).split("*")


def _survivor(module: Module, name: str, first: Symbol, second: Symbol) -> Symbol:
    """Of two symbols that would both be called `name`, the one that stays."""
    same_storage = bool(first.thread_local) == bool(second.thread_local)
    if not first.is_declaration and not second.is_declaration:
        message = f"`rename` would define `{plain(name)}` twice"
    elif not same_storage or pointer_type_of(first, module) != pointer_type_of(second, module):
        message = f"`rename` would give the name `{plain(name)}` to two symbols of different types"
    else:
        return first if second.is_declaration else second
    note = f"`{plain(first.name)}` is at {first.origin}, `{plain(second.name)}` at {second.origin}"
    raise failure("duplicate-symbol", message, notes=[note], help="rename the other too")


def _rename_comdats(module: Module, renames: Mapping[str, str]) -> Module:
    """Under its old key, a comdat would lose to another object's, which lacks the new name."""
    wanted = {f"${old[1:]}": f"${new[1:]}" for old, new in renames.items()}
    keys = {old: new for old, new in wanted.items() if old in module.comdats}
    comdats = {keys.get(name, name): kind for name, kind in module.comdats.items()}
    if len(comdats) < len(module.comdats):
        return module
    symbols = {
        name: symbol._replace(comdat=keys[symbol.comdat]) if symbol.comdat in keys else symbol
        for name, symbol in module.symbols.items()
    }
    return replace(module, symbols=symbols, comdats=comdats)

"""Writing a copy of a callee in place of one call.

The copy's entry continues the block that made the call, and each `ret` goes to a block where the
caller carries on; after a callee that ends in its only `ret`, the caller just carries on.

In place of an `invoke`, an exception must still reach the call's landing pad. So the copy's calls
become invokes of that pad, its own pads also catch what that one does, and `resume` goes there.
"""

import re

from linkplan.ir.body.calls import parse_call
from linkplan.ir.body.errors import malformed
from linkplan.ir.body.function import Instruction
from linkplan.ir.body.opcodes import DEBUG
from linkplan.ir.body.operands import (
    location_of,
    parse_operand,
    split_attachments,
    split_items,
    with_attachments,
)
from linkplan.ir.body.phis import make_phi
from linkplan.ir.body.values import label_names, substitute_locals
from linkplan.ir.types import split_type
from linkplan.passes.inlining.caller import CallerWriter
from linkplan.passes.inlining.legality import Site
from linkplan.passes.inlining.metadata import MetadataCopy
from linkplan.passes.inlining.stack import StackCode
from linkplan.passes.inlining.workspace import Workspace

# Several kinds, such as `!tbaa` and `!fpmath`, are valid on a `call` but not on an `invoke`.
_KEPT_ON_INVOKE = ("!dbg", "!prof", "!srcloc")
_TAIL = re.compile(r"^tail\s+")
_CALL_KEYWORD = re.compile(
    r"^(?:notail\s+)?call(?:\s+(?:nnan|ninf|nsz|arcp|contract|afn|reassoc|fast)\b)*"
)


class Splice:
    def __init__(self, site: Site, result: str, writer: CallerWriter, workspace: Workspace) -> None:
        """`result` is the call's name."""
        self._call, self._callee, self._result, self._writer = (
            site.call,
            site.callee,
            result,
            writer,
        )
        self._fresh_name = site.caller.fresh_name
        location = site.call.attachments.get("!dbg", "")
        self._metadata = MetadataCopy(
            workspace.metadata, site.caller.symbol, site.callee.symbol, location
        )
        self._at_call = f", !dbg {self._metadata.location}" if self._metadata.location else ""
        self._stack = StackCode(writer, workspace, self._at_call)
        is_strict = "strictfp" in workspace.attributes(site.caller.symbol.attributes)
        self._becomes_strict = is_strict and "strictfp" not in site.callee.attributes
        self._normal, self._pad = label_names(site.call.destinations) or ("", "")
        self._names: dict[str, str] = {}  # what stands for each of the callee's local names
        self._last_labels: dict[str, str] = {}  # new invokes cut a block in pieces
        self._phis: list[Instruction] = []
        self._returns: list[tuple[str, str]] = []  # a label and a value

    def write(self) -> None:
        writer, body = self._writer, self._callee.function
        self._bind_names()
        saved_stack = self._stack.save() if self._callee.grows_stack else ""
        returning = [block for block in body.blocks.values() if block.terminator.opcode == "ret"]
        falls_through = returning == [next(reversed(body.blocks.values()))]
        after = "" if falls_through else self._fresh_name(body.entry.label, ".exit")
        for block in body.blocks.values():
            if block is not body.entry:
                writer.start(self._names[block.label])
            for instruction in block.instructions:
                self._copy(instruction, after)
            self._last_labels[block.label] = writer.current.label
        for phi in self._phis:
            phi.text = substitute_locals(
                phi.text, lambda n: self._last_labels.get(n) or self._name(n)
            )
        if after:
            writer.start(after)
        self._bind_result()
        if saved_stack:
            self._stack.restore(saved_stack)
        if self._normal:
            writer.add("", "br", f"br label {self._normal}{self._at_call}")

    def _bind_names(self) -> None:
        body = self._callee.function
        for parameter, argument in zip(body.parameters, self._call.arguments, strict=True):
            self._names[parameter.name] = self._stack.pass_argument(argument, parameter)
        self._names[body.entry.label] = self._writer.current.label
        for name in body.defined_names()[len(body.parameters) + 1 :]:
            self._names[name] = self._fresh_name(name)

    def _bind_result(self) -> None:
        if not self._result:
            return
        if len(self._returns) > 1:
            phi = make_phi(self._result, self._call.result_type, self._returns)
            self._writer.current.instructions.append(phi)
        else:
            value = self._returns[0][1] if self._returns else "poison"
            self._writer.replacements.add(self._result, value)

    def _name(self, name: str) -> str:
        if name not in self._names:
            raise malformed(name, "is used but not defined")
        return self._names[name]

    def _copy(self, original: Instruction, after: str) -> None:
        opcode, writer = original.opcode, self._writer
        if opcode == DEBUG and not self._metadata.keeps_debug_info:
            return
        text = self._metadata.rewrite(original)
        if opcode != "phi":
            text = substitute_locals(text, self._name)
        # `tail` promises that no `alloca` is passed, but an argument may now be the caller's.
        copy = Instruction(
            original.name and self._names[original.name], opcode, _TAIL.sub("", text)
        )
        if self._becomes_strict and original in self._callee.calls:
            call = parse_call(copy.text)
            copy.text = str(call._replace(attributes=f"{call.attributes} strictfp".lstrip()))
        if opcode == "ret":
            self._return(text, after)
        elif original in self._callee.fixed_allocas:
            writer.frame.append(copy)
        elif self._pad and opcode == "resume":
            handler = writer.resume_at(self._pad, parse_operand(split_items(text)[0]).value)
            writer.add("", "br", f"br label {handler}{location_of(text)}")
        elif self._pad and opcode == "landingpad":
            writer.add(copy.name, opcode, self._with_outer_clauses(text))
        elif self._pad and original in self._callee.throwing_calls:
            self._invoke(copy)
        else:
            writer.current.instructions.append(copy)
            if opcode == "phi":
                self._phis.append(copy)

    def _return(self, text: str, after: str) -> None:
        value = parse_operand(split_items(text)[0]).value if self._result else ""
        self._returns.append((self._writer.current.label, value))
        if after:
            self._writer.add("", "br", f"br label {after}{location_of(text)}")

    def _invoke(self, copy: Instruction) -> None:
        call, normal = parse_call(copy.text), self._fresh_name()
        destinations = f"to label {normal} unwind label {self._pad}"
        invoke = call._replace(
            head=_CALL_KEYWORD.sub("invoke", call.head),
            destinations=destinations,
            attachments={k: node for k, node in call.attachments.items() if k in _KEPT_ON_INVOKE},
        )
        self._writer.add(copy.name, "invoke", str(invoke))
        self._writer.start(normal)

    def _with_outer_clauses(self, text: str) -> str:
        inner, attachments = split_attachments(text)
        outer, _ = split_attachments(self._writer.function.blocks[self._pad].first_after_phis.text)
        type, ours = split_type(inner.removeprefix("landingpad").lstrip())
        _, theirs = split_type(outer.removeprefix("landingpad").lstrip())
        cleanup = "cleanup" if "cleanup" in (ours[:7], theirs[:7]) else ""
        clauses = (cleanup, *(one.removeprefix("cleanup").strip() for one in (ours, theirs)))
        lines = [f"landingpad {type}", *filter(None, clauses)]
        return with_attachments("\n          ".join(lines), attachments)

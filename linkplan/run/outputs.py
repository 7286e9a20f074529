"""Finished modules as output files: IR text is streamed, and LLVM's tools make the rest."""

import hashlib
import marshal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TextIO

from linkplan.diagnostics import Diagnostic, LinkplanError, failure
from linkplan.ir.module import Module
from linkplan.ir.names import quote
from linkplan.ir.writer import module_text, write_module
from linkplan.plan.model import GENERATED_FORMATS, Output
from linkplan.run.cache import Cache, file_digest, key_of
from linkplan.run.graph import Node
from linkplan.run.options import STANDARD_STREAM
from linkplan.run.packing import diagnostic_from, plain_diagnostic
from linkplan.run.pool import Pool
from linkplan.run.staging import Staging
from linkplan.run.steps import Ingredients, Steps
from linkplan.run.value import Value
from linkplan.target.sections import Sectioned, assign_sections
from linkplan.target.triple import object_format
from linkplan.toolchain.generate import IrText, generate
from linkplan.toolchain.tools import Toolchain

_SECONDS_A_TOOL = 0.05
_SECONDS_A_BYTE = 1e-6
_MAX_FILES_NAMED = 3


class Made(NamedTuple):
    """`content` is None where a tool failed, and for IR text, which is cheap to write again."""

    size: int = 0
    digest: str = ""
    content: bytes | None = None
    diagnostics: tuple[Diagnostic, ...] = ()


@dataclass(eq=False)
class Product:
    output: Output
    node: Node
    target: Path
    tool_digest: str
    made: Made | None = None

    @property
    def ingredients(self) -> Ingredients:
        return {
            f"`{self.output.module}`": self.node.key,
            "how it is generated": key_of(self.output.format, self.output.codegen),
            "the tool": self.tool_digest,
        }

    @property
    def key(self) -> str:
        array_name = self.output.format == "h" and self.output.file.stem
        return key_of("output", self.node.value_key, self.ingredients, array_name)


class Outputs:
    def __init__(self, store: Cache, steps: Steps, pool: Pool, stream: TextIO | None) -> None:
        self._store, self._steps, self._pool, self._stream = store, steps, pool, stream

    def look_up(self, product: Product) -> None:
        """Takes `product` from the cache, or asks for its module's value."""
        output, ingredients = product.output, product.ingredients
        entry = self._store.get(product.key) if product.node.facts else None
        made = _unpack(entry) if entry else None
        if made and (made.content is not None or made.digest == file_digest(product.target)):
            product.made = made
            self._steps.reused(f"write {output.file}", ingredients)
        else:
            product.node.is_wanted = True
            reason = "the file is missing or was changed" if made else ""
            self._steps.ran(f"write {output.file}", ingredients, reason)

    def generate(self, products: list[Product]) -> None:
        """Runs LLVM's tools for those that need one and were not in the cache."""
        products = [one for one in products if not one.made and one.output.format != "ll"]
        distinct = {product.key: product for product in products}
        requests = [(p.node.held(), p.output, p.node.toolchain) for p in distinct.values()]
        seconds = sum(_SECONDS_A_TOOL + _SECONDS_A_BYTE * p.node.size for p in distinct.values())
        results = self._pool.map("generating", _generate, requests, seconds, portable=False)
        made = dict(zip(distinct, results, strict=True))
        for key in made:
            self._remember(key, made[key])
        for product in products:
            product.made = made[product.key]

    def stage(self, product: Product, staging: Staging) -> int | None:
        """The file's size, or None if its tool failed. Text that is already in place is left."""
        made = product.made
        if made is None:
            made = self._stage_text(product, staging)
            self._remember(product.key, made)
        elif made.content is not None:
            self._deliver(product.target, [made.content], staging)
        elif product.output.format != "ll":
            return None
        return made.size

    def _stage_text(self, product: Product, staging: Staging) -> Made:
        hasher, size = hashlib.sha256(), 0

        def chunks() -> Iterator[bytes]:
            nonlocal size
            for text in write_module(sectioned(product.node.held(), product.output.module).module):
                chunk = text.encode("latin-1")
                size += len(chunk)
                if self._store.enabled:
                    hasher.update(chunk)
                yield chunk

        self._deliver(product.target, chunks(), staging)
        return Made(size, hasher.hexdigest())

    def _deliver(self, target: Path, chunks: Iterable[bytes], staging: Staging) -> None:
        if self._stream and target == STANDARD_STREAM:
            self._stream.buffer.writelines(chunks)
        else:
            staging.add(target, chunks)

    def _remember(self, key: str, made: Made) -> None:
        if all(found.severity != "error" for found in made.diagnostics):
            warnings = [plain_diagnostic(found) for found in made.diagnostics]
            self._store.put(key, marshal.dumps((made.size, made.digest, made.content, warnings)))


def sectioned(value: Value, name: str, *, for_llc: bool = False) -> Sectioned:
    """A finished module as it is written."""
    return assign_sections(value.module().called(name), for_llc=for_llc)


def _unpack(entry: bytes) -> Made:
    size, digest, content, warnings = marshal.loads(entry)
    return Made(size, digest, content, tuple(map(diagnostic_from, warnings)))


def _with_its_files(module: Module) -> str:
    """What a tool's complaints call the module."""
    files = list(dict.fromkeys(symbol.origin.file for symbol in module.symbols.values()))
    sources = f" (from {', '.join(files)})" if 0 < len(files) <= _MAX_FILES_NAMED else ""
    return f"`{module.name}`{sources}"


def _generate(request: tuple[Value, Output, Toolchain]) -> Made:
    value, output, toolchain = request
    try:
        module, flags = sectioned(value, output.module, for_llc=output.format in GENERATED_FORMATS)
        if output.format == "ptx" and object_format(module.triple) != "PTX":
            raise failure(
                "target-mismatch",
                f"a .ptx output needs an nvptx target, and `{module.name}` is for "
                f"{module.triple or 'no target in particular'}",
                help="compile for `nvptx64-nvidia-cuda`, or name the file .s",
            )
        # Otherwise the tool's result would say that it came from `<stdin>`.
        module = replace(module, source_filename=module.source_filename or quote(module.name)[1:-1])
        options = output.codegen
        for flag in flags:
            options = options.with_default(flag.lstrip("-"))
        ir = IrText(_with_its_files(module), module_text(module), module.version)
        produced = generate(ir, f"{output.file.stem}.{output.format}", toolchain, options)
    except LinkplanError as failed:
        return Made(diagnostics=failed.diagnostics)
    return Made(len(produced.content), "", produced.content, produced.warnings)

"""The module while calls are being inlined in it."""

from dataclasses import replace
from functools import cached_property

from linkplan.analysis.interposition import Interposition
from linkplan.diagnostics import Place
from linkplan.ir.attributes import AttributeGroups, Attributes, attributes_of
from linkplan.ir.data_layout import DataLayout
from linkplan.ir.metadata.nodes import MetadataBuilder
from linkplan.ir.module import Module, Symbol
from linkplan.ir.types import pointer_to


class Workspace:
    """`module` is a live view of the tables here, which grow."""

    def __init__(self, module: Module) -> None:
        self.symbols = dict(module.symbols)
        self.metadata = MetadataBuilder(module.metadata)
        self.groups = AttributeGroups(module.attribute_groups)
        self.module = replace(
            module,
            symbols=self.symbols,
            metadata=self.metadata.nodes,
            attribute_groups=self.groups.groups,
        )
        # Every version of LLVM reads `i8*`, so that serves a module that has no pointers yet.
        self.typed_pointers = module.typed_pointers is not False
        self.byte_pointer = pointer_to("i8", 0, typed=self.typed_pointers)
        self.recursive: set[str] = set()  # the functions on a cycle of direct calls
        self.interposition = Interposition(module)

    @cached_property
    def layout(self) -> DataLayout:
        return DataLayout(self.module.datalayout, self.module.types)

    def attributes(self, function: Symbol) -> Attributes:
        return attributes_of(function, self.module)

    def intrinsic(self, name: str, result: str, parameters: str) -> str:
        """Its name, once it is declared. LLVM knows an intrinsic's attributes by itself."""
        declaration = Symbol(name, "function", Place("inline"), type=result, parameters=parameters)
        self.symbols.setdefault(name, declaration)
        return name

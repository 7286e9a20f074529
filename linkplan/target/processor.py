"""The CPU and features that a function's attributes name."""

from collections.abc import Sequence

from linkplan.ir.attributes import attribute_list, attribute_value
from linkplan.ir.module import Module, Symbol
from linkplan.target.features import Processor


def processor_of(module: Module, function: Symbol) -> Processor:
    return processor_in(attribute_list(module.attribute_groups, function.attributes))


def processor_in(attributes: Sequence[str]) -> Processor:
    cpu, tune_cpu, features = (
        attribute_value(attributes, key) or ""
        for key in ("target-cpu", "tune-cpu", "target-features")
    )
    return Processor(cpu, tune_cpu, tuple(filter(None, features.split(","))))

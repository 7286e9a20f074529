"""What a module says of its target, as options for tools that would not look there."""

import re
from collections.abc import Sequence

from linkplan.diagnostics import failure
from linkplan.ir.metadata.flags import integer_value, module_flags
from linkplan.ir.module import Module, Symbol
from linkplan.ir.names import plain
from linkplan.ir.tables.keywords import CODE_MODELS_BY_FLAG
from linkplan.target.features import Processor, feature_table, processor_of

LLC_OPTIONS_SINCE = {"large-data-threshold": 18}

_HARD_FLOAT_ABI = re.compile(r"i?lp(?:32|64)([fd])")  # of RISC-V and LoongArch
_GPUS = ("nvptx", "amdgcn")
# LLVM generates all of an object's functions for one processor, whichever each of them names.
_ONE_PROCESSOR = (*_GPUS, "avr", "bpf", "msp430", "lanai", "xcore", "ve-")
# Code for one of their processors has another calling convention or encoding than for the next.
_INCOMPATIBLE_PROCESSORS = ("avr", "amdgcn")
_EXCEPTION_MODELS = {"_wasm_personality": "wasm", "_personality_sj0": "sjlj"}


def object_options(module: Module) -> dict[str, str]:
    """Options, by llc's names, that follow from the module's flags and personality functions."""
    flags = {flag.key[2:-1]: flag.value for flag in module_flags(module)}
    options = {}
    if integer_value(flags.get("PIC Level", "")):
        options["relocation-model"] = "pic"
    if (model := integer_value(flags.get("Code Model", ""))) in CODE_MODELS_BY_FLAG:
        options["code-model"] = CODE_MODELS_BY_FLAG[model]
    if (threshold := integer_value(flags.get("Large Data Threshold", ""))) is not None:
        options["large-data-threshold"] = str(threshold)
    if abi := flags.get("target-abi", "")[2:-1]:
        options["target-abi"] = abi
    personalities = "".join({function.extras for function in _defined_functions(module)})
    for name, exception_model in _EXCEPTION_MODELS.items():
        if name in personalities:
            options["exception-model"] = exception_model
    if module.triple.startswith("wasm") and "@llvm.wasm.throw" in module.symbols:
        options["exception-model"] = "wasm"
    if options.get("exception-model") == "wasm":
        options["wasm-enable-eh"] = "true"
    return options


def llc_options(module: Module) -> dict[str, str]:
    options = processor_options(module) | object_options(module)
    # llc drops an ABI whose registers only the functions' own features provide.
    if registers := _HARD_FLOAT_ABI.fullmatch(options.get("target-abi", "")):
        options["mattr"] = f"{options.get('mattr', '')},+{registers[1]}".lstrip(",")
    return options


def opt_options(module: Module) -> dict[str, str]:
    """opt takes a GPU's processor only from its command line, as when it folds `__nvvm_reflect`."""
    return processor_options(module) if module.triple.startswith(_GPUS) else {}


def processor_options(module: Module) -> dict[str, str]:
    """The `mcpu` and `mattr` that suit all functions. They also go into the object's header."""
    processors = _processors(module)
    cpus = {one.cpu for one in processors}
    features = _shared_features([one.features for one in processors], module.triple)
    if module.triple.startswith("nvptx"):
        # NVIDIA's later processors run what was written for earlier ones.
        versions = [f for one in processors for f in one.features if f.startswith("+ptx")]
        cpus = set(sorted(cpus, key=_number_in)[-1:])
        features = sorted(versions, key=_number_in)[-1:]
    elif module.triple.startswith("wasm") and "mvp" in cpus:
        cpus = {"mvp"}  # the default has more features, and every function would get them
    options = {"mcpu": cpus.pop() if len(cpus) == 1 else "", "mattr": ",".join(features)}
    return {name: value for name, value in options.items() if value}


def has_portable_functions(module: Module) -> bool:
    """Whether a function names no CPU, on a target where it then runs on any."""
    has_dispatch = bool(feature_table(module.triple).family)
    return has_dispatch and any(not one.cpu for one in _processors(module))


def check_one_processor(module: Module) -> None:
    if not module.triple.startswith(_INCOMPATIBLE_PROCESSORS):
        return
    by_cpu = {one.cpu: function for one, function in _processors(module).items()}
    if len(by_cpu) > 1:
        first, second, *_ = (
            f"`{plain(function.name)}` of {function.origin.file} is for {cpu}"
            for cpu, function in by_cpu.items()
        )
        raise failure(
            "codegen-conflict",
            f"an object for {module.triple} has one processor, but {first} and {second}",
            help="compile both for one processor, or give each an output of its own",
        )


def _processors(module: Module) -> dict[Processor, Symbol]:
    """The processors that count in choosing the object's, each with one of its functions."""
    has_one = module.triple.startswith(_ONE_PROCESSOR)
    functions = {(one.attributes, one.is_local): one for one in _defined_functions(module)}
    found: dict[Processor, Symbol] = {}
    for function in functions.values():
        processor = processor_of(module, function)
        names_cpu = processor.cpu not in ("", "generic")
        # The helpers that clang and its passes add name nothing, and take the object's processor.
        is_helper = not (processor.cpu or processor.features) and (
            function.is_local or not feature_table(module.triple).family
        )
        if names_cpu if has_one else not is_helper:
            found.setdefault(processor, function)
    return found


def _shared_features(lists: Sequence[tuple[str, ...]], triple: str) -> list[str]:
    """Features that all functions have. llc appends them to each, and that must change nothing."""
    if not lists or (feature_table(triple).family and len(set(lists)) > 1):
        return []
    shared = set(lists[0]).intersection(*lists)
    for own in lists:
        # A feature that one function turns on may imply any that was turned off before it.
        last = max(
            (n for n, one in enumerate(own) if one[0] == "+" and one not in shared), default=0
        )
        shared -= {one for one in own[:last] if one[0] == "-"}
    return [one for one in lists[0] if one in shared]


def _defined_functions(module: Module) -> list[Symbol]:
    return [s for s in module.symbols.values() if s.kind == "function" and not s.is_declaration]


def _number_in(name: str) -> tuple[int, str]:
    """Orders `sm_90` before `sm_90a`, and that before `sm_100`."""
    return int(re.sub(r"\D", "", name)[:9] or 0), name

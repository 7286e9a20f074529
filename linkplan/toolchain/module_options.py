"""What a module says of its target, as options for tools that would not look there."""

import re

from linkplan.ir.attributes import attribute_list, attribute_value
from linkplan.ir.metadata.flags import integer_value, module_flags
from linkplan.ir.module import Module
from linkplan.ir.tables.keywords import CODE_MODELS_BY_FLAG

LLC_OPTIONS_SINCE = {"large-data-threshold": 18}

_HARD_FLOAT_ABI = re.compile(r"i?lp(?:32|64)([fd])")  # of RISC-V and LoongArch
# Their ELF flags state a float ABI and an instruction set, which llc takes from its command line.
_MARK_THEIR_OBJECTS = ("mips", "riscv", "loongarch")


def codegen_defaults(module: Module) -> dict[str, str]:
    """Options for llc. An older one ignores the module flags that they come from."""
    flags = {flag.key[2:-1]: flag.value for flag in module_flags(module)}
    options = gpu_options(module) or _shared_processor(module)
    if integer_value(flags.get("PIC Level", "")):
        options["relocation-model"] = "pic"
    if (model := integer_value(flags.get("Code Model", ""))) in CODE_MODELS_BY_FLAG:
        options["code-model"] = CODE_MODELS_BY_FLAG[model]
    if (threshold := integer_value(flags.get("Large Data Threshold", ""))) is not None:
        options["large-data-threshold"] = str(threshold)
    if abi := flags.get("target-abi", "")[2:-1]:
        options["target-abi"] = abi
        # llc drops an ABI whose registers only the functions' own features provide.
        if registers := _HARD_FLOAT_ABI.fullmatch(abi):
            options["mattr"] = f"{options.get('mattr', '')},+{registers[1]}".lstrip(",")
    return options


def gpu_options(module: Module) -> dict[str, str]:
    """A GPU's code is for one processor, which opt and llc take from their command lines.

    On other targets `-mcpu` would also reach functions that are meant to run anywhere.
    """
    if not module.triple.startswith(("nvptx", "amdgcn")):
        return {}
    lists = _attributes_of_functions(module)
    cpus = {attribute_value(one, "target-cpu") or "" for one in lists} - {"", "generic"}
    features = ",".join(attribute_value(one, "target-features") or "" for one in lists)
    options = {}
    # NVIDIA's later processors run what was written for earlier ones; AMD's do not.
    if len(cpus) == 1 or (cpus and module.triple.startswith("nvptx")):
        options["mcpu"] = max(sorted(cpus), key=_number_in)
    if versions := re.findall(r"\+ptx\d+", features):
        options["mattr"] = max(versions, key=_number_in)
    return options


def _shared_processor(module: Module) -> dict[str, str]:
    """What all functions have in common, where it also belongs in the header of the object."""
    if not module.triple.startswith(_MARK_THEIR_OBJECTS):
        return {}
    lists = _attributes_of_functions(module)
    cpus = {attribute_value(one, "target-cpu") or "" for one in lists}
    features = [(attribute_value(one, "target-features") or "").split(",") for one in lists]
    shared = [one for one in next(iter(features), ()) if all(one in own for own in features)]
    options = {"mcpu": cpus.pop() if len(cpus) == 1 else "", "mattr": ",".join(shared)}
    return {name: value for name, value in options.items() if value}


def _attributes_of_functions(module: Module) -> list[list[str]]:
    """Each different list of attributes that a defined function has."""
    defined = (s for s in module.symbols.values() if s.kind == "function" and not s.is_declaration)
    used = dict.fromkeys(function.attributes for function in defined)
    return [attribute_list(module.attribute_groups, attributes) for attributes in used]


def _number_in(name: str) -> tuple[int, str]:
    """Orders `sm_90` before `sm_90a`, and that before `sm_100`."""
    return int(re.sub(r"\D", "", name)[:9] or 0), name

"""What LLVM's parser asks of a debug info node: its kind, its fields and their values."""

from linkplan.ir.cursor import Mistake
from linkplan.ir.grammar.fields import expression_numbers, field_value, subprogram_flags
from linkplan.ir.grammar.values import Node, Value
from linkplan.ir.tables import dwarf
from linkplan.ir.tables.debug_info import NODE_KINDS, NodeKind
from linkplan.regexes import regex
from linkplan.verify.context import NotKnown, require

_LIKE_AN_ENUMERATOR = regex(r"[A-Z]\w*")
_ALWAYS_DISTINCT = ("DICompileUnit", "DIAssignID")


def check_debug_node(node: Node, offset: int) -> None:
    try:
        _check_specialized(node)
    except Mistake as mistake:
        is_new = isinstance(mistake, NotKnown) or _LIKE_AN_ENUMERATOR.fullmatch(mistake.token)
        raise (NotKnown if is_new else Mistake)(mistake.message, offset, mistake.token) from None


def _check_specialized(node: Node) -> None:
    if node.kind not in NODE_KINDS:
        raise NotKnown(f"`!{node.kind[:40]}` is not a kind of metadata node", 0, node.kind)
    if node.kind == "DIExpression":
        expression_numbers(node)
    elif node.kind == "DIArgList":
        require(all(isinstance(one, Value) for one in node.operands), "it lists only values")
    elif node.operands:
        raise Mistake(f"`!{node.kind}` has no operands", 0)
    _check_fields(node, NODE_KINDS[node.kind])
    fields = node.fields
    if node.kind in _ALWAYS_DISTINCT or _defines_subprogram(node):
        require(node.distinct, f"this `!{node.kind}` must be `distinct`")
    if node.kind == "DIFile":
        is_whole = ("checksum" in fields) == ("checksumkind" in fields)
        require(is_whole, "`checksum` and `checksumkind` go together")
    elif node.kind == "DICompileUnit":
        has_language = ("language" in fields) != ("sourceLanguageName" in fields)
        require(has_language, "it needs either `language` or `sourceLanguageName`")
    elif node.kind == "DIEnumerator" and fields.get("isUnsigned") == "true":
        require(str(fields["value"])[0] != "-", "an unsigned enumerator cannot be negative")


def _check_fields(node: Node, kind: NodeKind) -> None:
    for name, written in node.fields.items():
        if name not in kind.fields:
            raise NotKnown(f"`!{kind.name}` has no field `{name[:40]}`", 0, name)
        field_value(kind.fields[name], written)
    for name, field in kind.fields.items():
        if field.required and name not in node.fields:
            raise Mistake(f"`!{kind.name}` needs the field `{name}`", 0)


def _defines_subprogram(node: Node) -> bool:
    definition = dwarf.SUBPROGRAM_FLAGS.codes["DISPFlagDefinition"]
    return node.kind == "DISubprogram" and bool(subprogram_flags(node) & definition)

"""The rules of metadata, wherever it stands."""

from linkplan.ir.grammar.values import Metadata, Node, Value
from linkplan.verify.context import Context
from linkplan.verify.values import check_constant


def check_metadata(
    metadata: Metadata, context: Context, offset: int = 0, used: list[Value] | None = None
) -> None:
    """Only an instruction's operand may name locals, and they are added to `used`."""
    if isinstance(metadata, Value):
        if metadata.kind == "local" and used is not None:
            used.append(metadata)
        elif not context.is_intrinsic(metadata):  # metadata does not take its address
            check_constant(metadata, context)
    elif isinstance(metadata, Node):
        for part in (*metadata.operands, *metadata.fields.values()):
            if not isinstance(part, str):
                check_metadata(
                    part, context, offset, used if metadata.kind == "DIArgList" else None
                )
        if metadata.kind:
            from linkplan.verify.debug_nodes import check_debug_node

            check_debug_node(metadata, offset)

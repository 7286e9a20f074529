"""Random modules, spelled as LLVM prints them. Blocks are shuffled, so many operands come later."""

import random

WIDTHS = (1, 8, 32, 64, 65, 128)
OPERATORS = ("add", "sub nsw", "mul nuw nsw", "sdiv exact", "and", "or disjoint", "shl")
GLOBALS = 4


def random_module(seed, functions=4, most_blocks=6):
    rng = random.Random(seed)
    variables = [_variable(rng, number) for number in range(GLOBALS)]
    bodies = [_Function(rng, most_blocks).text(number) for number in range(functions)]
    nodes = [f"!{n} = distinct !{{{_operands(rng)}}}" for n in range(6)]
    header = 'source_filename = "random"\n%s = type { i8, [3 x i32] }'
    return "\n".join([header, *variables, "declare void @sink(i32, ...)", *bodies, *nodes, ""])


def _number(rng, width):
    if width == 1:
        return rng.choice(["true", "false"])
    limit = 1 << rng.randrange(width)
    return str(rng.choice([-limit, limit - 1, rng.randrange(-limit, limit)]))


def _string(rng):
    pieces = rng.choices(["a", "Z", "_", " ", "%", "!1", "@", "\\22", "\\FF", "\\0A"], k=3)
    return "".join(pieces), sum(2 if piece == "!1" else 1 for piece in pieces)


def _variable(rng, number):
    string, length = _string(rng)
    width = rng.choice(WIDTHS[1:])
    value = rng.choice(
        [
            f'[{length} x i8] c"{string}"',
            f'[{length + 1} x i8] c"{string}\\00"',
            f"[2 x i{width}] [i{width} 1, i{width} {_number(rng, width)}]",
            f"{{ ptr, i{width} }} {{ ptr {_address(rng)}, i{width} {_number(rng, width)} }}",
            "%s zeroinitializer",
        ]
    )
    linkage = rng.choice(["", "internal ", "weak_odr hidden ", "dso_local thread_local "])
    return f"@g{number} = {linkage}global {value}, align {1 << rng.randrange(33)}"


def _address(rng):
    name = f"@g{rng.randrange(GLOBALS)}"
    inner = f"getelementptr inbounds (i8, ptr {name}, i64 {rng.randint(1, 2)})"
    return rng.choice([name, inner, f"getelementptr inbounds (i16, ptr {inner}, i64 1)"])


def _operands(rng):
    choices = ["null", f"!{rng.randrange(6)}", f'!"{_string(rng)[0]}"', f"ptr {_address(rng)}"]
    return ", ".join(rng.choices([*choices, f"i64 {_number(rng, 64)}"], k=rng.randrange(4)))


class _Function:
    """Control runs through the blocks in the order in which they are made."""

    def __init__(self, rng, most_blocks):
        self.rng, self.count, self.made = rng, rng.randint(1, most_blocks), 0
        self.values = {f"i{width}": [] for width in WIDTHS} | {"ptr": ["%p"]}

    def text(self, number):
        entry, *others = map(self.block, range(self.count))
        self.rng.shuffle(others)
        return f"define void @f{number}(ptr %p) {{\n" + "\n\n".join([entry, *others]) + "\n}"

    def block(self, number):
        lines = []
        if number:
            value = self.operand("i64")
            lines.append(self.define("i64", f"phi i64 [ {value}, %b{number - 1} ]"))
        for _ in range(self.rng.randrange(12)):
            lines.append(self.instruction() + self.rng.choice(["", "", f", !note !{number % 6}"]))
        lines.append("ret void" if number + 1 == self.count else f"br label %b{number + 1}")
        return f"b{number}:\n  " + "\n  ".join(lines)

    def define(self, type, operation):
        self.made += 1
        name = self.rng.choice([f"%v{self.made}", f'%"{_string(self.rng)[0]} {self.made}"'])
        self.values[type].append(name)
        return f"{name} = {operation}"

    def operand(self, type):
        if self.values[type] and self.rng.random() < 0.7:
            return self.rng.choice(self.values[type])
        if type == "ptr":
            return self.rng.choice(["null", _address(self.rng)])
        return self.rng.choice(["undef", "poison", *[_number(self.rng, int(type[1:]))] * 4])

    def instruction(self):
        rng = self.rng
        type = f"i{rng.choice(WIDTHS)}"
        one, other, address = self.operand(type), self.operand(type), self.operand("ptr")
        align = f"align {1 << rng.randrange(12)}"
        result, operation = rng.choice(
            [
                (type, f"{rng.choice(OPERATORS)} {type} {one}, {other}"),
                ("i1", f"icmp ult {type} {one}, {other}"),
                (type, f"select i1 {self.operand('i1')}, {type} {one}, {type} {other}"),
                (type, f"load {type}, ptr {address}, {align}"),
                ("ptr", f"inttoptr {type} {one} to ptr"),
                ("ptr", f"alloca %s, i64 {self.operand('i64')}, {align}"),
                ("ptr", f"getelementptr %s, ptr {address}, i64 1, i32 1, {type} {one}"),
                (None, f"store {type} {one}, ptr {address}, {align}"),
                (None, f"call void (i32, ...) @sink(i32 {self.operand('i32')}, {type} {one})"),
            ]
        )
        return self.define(result, operation) if result else operation

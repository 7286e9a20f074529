"""Random functions with tangled control flow, which always end, and return a hash of their path."""

import random


def random_function(seed, name="f"):
    """Its variables are in memory, for LLVM's `mem2reg` to turn into phis."""
    chance = random.Random(seed)
    count = chance.randint(2, 14)
    lines = [f"define i32 @{name}() {{", *(f"%v{n} = alloca i32" for n in range(3))]
    lines += [f"store i32 {value}, i32* %v{n}" for n, value in enumerate((0, seed, 1))]
    lines.append("br label %b0")
    for n in range(count):
        first, second, third = (f"label %b{chance.randrange(count)}" for _ in range(3))
        onward = f"label %b{chance.randint(n + 1, count)}"
        lines.append(f"b{n}:")
        kind = chance.choice(["empty", "constant", "set", "switch", "branch", "branch"])
        if kind == "set":
            lines.append(f"store i32 {chance.randrange(3)}, i32* %v2")
        if kind in ("empty", "set"):
            lines.append(f"br {onward}")
        elif kind == "constant":
            lines.append(
                chance.choice([f"br i1 true, {onward}, {first}", f"br i1 0, {first}, {onward}"])
            )
        else:
            lines.append(f"""%fuel{n} = load i32, i32* %v0  %used{n} = add i32 %fuel{n}, 1
                store i32 %used{n}, i32* %v0
                %old{n} = load i32, i32* %v1  %mixed{n} = mul i32 %old{n}, 31
                %new{n} = add i32 %mixed{n}, {n}  store i32 %new{n}, i32* %v1
                %end{n} = icmp ugt i32 %used{n}, 40  br i1 %end{n}, {onward}, label %go{n}
                go{n}: %pick{n} = load i32, i32* %v2  %odd{n} = trunc i32 %new{n} to i1""")
            switch = f"switch i32 %pick{n}, {first} [i32 1, {second} i32 2, {third}]"
            lines.append(switch if kind == "switch" else f"br i1 %odd{n}, {first}, {second}")
    lines.append(f"""b{count}: %a = load i32, i32* %v1  %b = load i32, i32* %v2
        %sum = add i32 %a, %b  ret i32 %sum }}""")
    return "\n".join(lines) + "\n"

"""Large inputs reach the passes unchecked, so a damaged body must not crash one."""

import random
import re

from linkplan.diagnostics import LinkplanError
from tests.functions.test_body import HEAD, TIDY, TYPED
from tests.passes.pipelines import transform

PASSES = ("inline", "expand-constexpr", "stack-protector", "lcssa", "simplifycfg", "dce")


def mutated(text, generator):
    lines = text.split("\n")
    instructions = [number for number, line in enumerate(lines) if line.startswith("  ")]
    chosen, donor = generator.sample(instructions, 2)
    words = re.findall(r"\s*(?:[%@!#]?[\w.]+|\S)", lines[chosen])
    start = generator.randrange(len(words))
    patch = generator.choice(["", " " + generator.choice(lines[donor].split())])
    words[start : start + generator.choice([1, 1, 3, 99])] = [patch]
    lines[chosen] = "".join(words)
    return "\n".join(lines)


def test_a_mutated_body_gives_a_result_or_a_diagnostic():
    generator, refused = random.Random(1), 0
    for _ in range(400):
        try:
            transform(mutated(generator.choice([TYPED, f"{HEAD}{TIDY}}}"]), generator), *PASSES)
        except LinkplanError:
            refused += 1
    assert 0 < refused < 400

"""However a plan is damaged, it loads or gets diagnostics that have a place."""

import random
import re

import pytest

from linkplan import LinkplanError
from linkplan.plan.loader import load_plan
from tests.plan.example import EVERY_KEY, write_example

TOKENS = re.findall(r"\$\(\w+\)|\[[^][\n]*\]|\{[^{}\n]*\}|[\w.+-]+|\s+|.", EVERY_KEY)
VALUES = [token for token in TOKENS if len(token.strip()) > 1]
ODDITIES = ["", "[]", "{}", "[[a]]", "[{}]", "{a: }", "''", '"\\0"', '"@"', "'**'", "*tuning", "&a"]
ODDITIES += ["!x", "<<", "? [a]", "$(", "$(warnings)", "$(target)", "9" * 5000, "\t", "\u2028", "é"]


def mutated(generator):
    tokens = list(TOKENS)
    values = [index for index, token in enumerate(tokens) if token in VALUES]
    for _ in range(generator.randint(1, 4)):
        index = generator.choice(values if generator.random() < 0.9 else range(len(tokens)))
        tokens[index] = generator.choice(generator.choice([VALUES, ODDITIES]))
    data = bytearray("".join(tokens).encode())
    if generator.random() < 0.1:
        data[generator.randrange(len(data))] = generator.randrange(256)
    return data[: generator.randrange(len(data))] if generator.random() < 0.1 else data


@pytest.mark.parametrize("seed", range(2))
def test_a_mutated_plan_never_crashes(tmp_path, seed):
    path, generator, refused = write_example(tmp_path), random.Random(seed), 0
    for _ in range(100):
        path.write_bytes(mutated(generator))
        try:
            load_plan(path)
        except LinkplanError as failed:
            assert all(found.place and found.place.line for found in failed.diagnostics)
            refused += 1
    assert 50 < refused < 100

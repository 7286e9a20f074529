"""One-token slips in real compiler output, judged by llvm-as and by `linkplan verify`.

For a longer sweep than the tests make: `python -m tests.verify.slips COUNT [FILE...]`.
"""

import contextlib
import io
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from linkplan.cli import main
from tests.llvm import need, tool

C_PROGRAM = """
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
struct point { short x; double y; char name[12]; struct point *next; };
static const char *names[] = {"one", "two"};
struct point origin = {1, 0.5, "origin", &origin};
atomic_int calls;
float mean(const struct point *p, unsigned n) {
  float sum = 0;
  for (unsigned i = 0; i < n; ++i) sum += p[i].x * p[i].y;
  return sum / n;
}
int show(struct point p, int how) {
  atomic_fetch_add(&calls, 1);
  switch (how) {
  case 0: return puts(names[p.x & 1]);
  case 3: memcpy(origin.name, p.name, p.x); break;
  case 7: __asm__ volatile("" : "+r"(how));
  }
  return printf("%d %f", how, mean(&p, 1));
}
"""
CPP_PROGRAM = """
struct Shape { virtual ~Shape(); virtual long area() const = 0; };
struct Square : Shape { int side = 2; long area() const override { return side * side; } };
void draw(const Shape &);
template <class T> T twice(T value) { return value + value; }
long run(bool flag) {
  Square square;
  try { draw(square); } catch (int code) { return twice(code); }
  return flag ? square.area() : twice(1.5);
}
"""
_TOKEN = re.compile(r';.*|[@%!$c]?"[^"]*"|[@%!#$]?[-\w.]+|\S')


def samples():
    compile_ = ["-S", "-emit-llvm", "-o-", "-"]
    return [
        tool("clang-22", language, *flags, *compile_, stdin=source).decode()
        for language, source in (("-xc", C_PROGRAM), ("-xc++", CPP_PROGRAM))
        for flags in (["-O0"], ["-O2"], ["-O1", "-g"])
    ]


def slips(text, count, seed):
    """Each with the line that has it. A token is lost, doubled, misspelled, swapped or replaced."""
    generator = random.Random(seed)
    tokens = [found for found in _TOKEN.finditer(text) if found[0][0] != ";"]
    for _ in range(count):
        at = generator.randrange(len(tokens) - 1)
        token, following = tokens[at], tokens[at + 1]
        word, (start, end) = token[0], token.span()
        alike = [other[0] for other in tokens if other[0][0] == word[0]]
        cut = generator.randrange(len(word))
        new, end = generator.choice(
            [
                ("", end),
                (f"{word} {word}", end),
                (word[:cut] + word[cut + 1 :], end),
                (following[0] + (text[end : following.start()] or " ") + word, following.end()),
                (generator.choice(tokens)[0], end),
                (generator.choice(alike), end),
                (generator.choice(alike), end),
            ]
        )
        slipped = text[:start] + new + text[end:]
        yield (
            slipped,
            f"{word} -> {new}: " + slipped[text.rfind("\n", 0, start) + 1 :].split("\n")[0],
        )


def our_errors(text):
    """The first line of each error that `linkplan verify` prints."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()) as err:
        file = Path(folder, "in.ll")
        file.write_bytes(text.encode())
        status = main(["verify", str(file)])
    errors = re.findall(r"^\S+ error\[.*", err.getvalue(), re.MULTILINE)
    assert status == bool(errors), err.getvalue()
    return errors


def llvms_error(text):
    """What llvm-as says, or "" if it takes the text."""
    command = [need("llvm-as-22"), "--disable-output"]
    judge = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    return (judge.stderr.decode(errors="replace") or "a crash") if judge.returncode else ""


def compare(texts, count):
    """How many slips LLVM refuses, those of them that we take, and those that only we refuse."""
    refused, missed, wronged = 0, [], []
    for seed, text in enumerate(texts):
        for slipped, line in slips(text, count, seed):
            theirs, ours = llvms_error(slipped), our_errors(slipped)
            refused += bool(theirs)
            if theirs and not ours:
                missed.append((line, theirs))
            elif ours and not theirs:
                wronged.append((line, ours[0]))
    return refused, missed, wronged


if __name__ == "__main__":
    texts = [Path(name).read_text() for name in sys.argv[2:]] or samples()
    refused, missed, wronged = compare(texts, int(sys.argv[1]))
    for label, cases in (("missed", missed), ("wrongly refused", wronged)):
        for line, reason in cases:
            print(f"{label}: {line[:170]}\n    {reason[:170].splitlines()[:1]}")
    print(f"refused {refused - len(missed)} of LLVM's {refused}, and {len(wronged)} that it takes")

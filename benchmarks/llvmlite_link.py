"""Links one small kernel after another from a runtime library, beside llvmlite's own linker.

llvmlite's link uses its source up, so it has to parse the library's bitcode each time.
Needs clang and llvmlite. Run it from the checkout: python -m benchmarks.llvmlite_link
"""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from llvmlite import binding, ir

import linkplan
from benchmarks.measure import report

CALLED = 5
FUNCTION = """
double f{n}(const double *values, long count) {{
  double sum = {n};
  for (long i = 0; i < count; i++) sum += values[i] > {n} ? scaled(values[i]) : values[i] * {n}.5;
  return sum;
}}"""


def runtime_bitcode(functions: int, clang: str) -> bytes:
    source = "__attribute__((noinline)) static double scaled(double x) { return x / 3 + 1; }"
    source += "".join(FUNCTION.format(n=n) for n in range(functions))
    command = [clang, "-O1", "-c", "-emit-llvm", "-xc", "-", "-o", "-"]
    return subprocess.check_output(command, input=source.encode())


def kernel_text(functions: int) -> str:
    module, double = ir.Module("kernel"), ir.DoubleType()
    signature = ir.FunctionType(double, [double.as_pointer(), ir.IntType(64)])
    kernel = ir.Function(module, signature, "kernel")
    builder, total = ir.IRBuilder(kernel.append_basic_block()), double(0)
    for n in range(0, functions, functions // CALLED):
        callee = ir.Function(module, signature, f"f{n}")
        total = builder.fadd(total, builder.call(callee, kernel.args))
    builder.ret(total)
    return str(module)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", type=int, default=300, help="in the library")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--clang", default="clang-14")
    options = parser.parse_args()
    bitcode, text = (
        runtime_bitcode(options.functions, options.clang),
        kernel_text(options.functions),
    )
    kernel = linkplan.parse_module(text)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "runtime.bc").write_bytes(bitcode)
        library = linkplan.open_library(Path(scratch, "runtime.bc"))
    runtime = linkplan.parse_module(bitcode)

    # Each is written out too, so that no work is left undone.
    ours = {
        "a library": lambda: linkplan.link_into(kernel, library),
        "a module": lambda: linkplan.link_into(kernel, runtime, only_needed=True),
    }
    theirs, seconds = [], {source: [] for source in ours}
    for _ in range(options.rounds):
        destination = binding.parse_assembly(text)
        destination.triple, destination.data_layout = runtime.triple, runtime.datalayout
        theirs.append(
            cpu_seconds(lambda to=destination: to.link_in(binding.parse_bitcode(bitcode)))
        )
        for source, link in ours.items():
            seconds[source].append(cpu_seconds(lambda of=link: linkplan.module_text(of().module)))
    print(f"llvmlite's parse_bitcode and link_in: {median(theirs) * 1000:.2f} ms")
    for source, each in seconds.items():
        print(f"link_into from {source}, and module_text: {median(each) * 1000:.2f} ms")
        report(f"link_into from {source} / llvmlite", median(each) / median(theirs), 1)


if __name__ == "__main__":
    main()

"""PostgreSQL's server as input: the bitcode that its package ships, and the same as text."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.postgres import server_bitcode

LLVM = 14  # the version that wrote Debian 12's bitcode


def bitcode_files() -> list[Path]:
    return sorted(server_bitcode().rglob("*.bc"))


def text_files(folder: Path) -> list[Path]:
    def disassemble(bitcode: Path) -> Path:
        name = "_".join(bitcode.relative_to(server_bitcode()).with_suffix(".ll").parts)
        subprocess.run([f"llvm-dis-{LLVM}", bitcode, "-o", folder / name], check=True)
        return folder / name

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        return sorted(pool.map(disassemble, bitcode_files()))

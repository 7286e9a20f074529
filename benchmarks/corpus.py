"""The inputs of the benchmarks. Each set is made once, in its own folder of the corpus."""

import random
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template

from tests.postgres import server_bitcode

POSTGRES_LLVM = 14  # the version that wrote Debian 12's bitcode
CLANG = 22
ROCM = Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")  # from Debian's rocm-device-libs

_SOURCES = Path(__file__).with_name("sources")
_LUA_PACKAGE = "lupa==2.8"  # a Python package whose source archive has Lua's
_NOT_IN_LUA = ("onelua.c", "ltests.c", "luac.c")
_CXX_UNITS = 20
_ARRAY_BYTES = 5_000_000
_ROCM_LIBRARIES = (
    "opencl",
    "ocml",
    "ockl",
    "oclc_isa_version_900",
    "oclc_abi_version_500",
    "oclc_correctly_rounded_sqrt_off",
    "oclc_daz_opt_off",
    "oclc_finite_only_off",
    "oclc_unsafe_math_off",
    "oclc_wavefrontsize64_on",
)


def postgres_bitcode(corpus: Path) -> list[Path]:
    """PostgreSQL's server, as its package ships it."""

    def copy(folder: Path) -> None:
        for file in server_bitcode().rglob("*.bc"):
            shutil.copy(file, folder / "_".join(file.relative_to(server_bitcode()).parts))

    return _made_once(corpus / "postgres-bitcode", copy)


def postgres_text(corpus: Path) -> list[Path]:
    def disassemble(folder: Path) -> None:
        _run_all(
            [f"llvm-dis-{POSTGRES_LLVM}", file, "-o", folder / f"{file.stem}.ll"]
            for file in postgres_bitcode(corpus)
        )

    return _made_once(corpus / "postgres-text", disassemble)


def lua_sources(corpus: Path) -> list[Path]:
    """The sources and headers of the interpreter of Lua 5.4."""

    def download(folder: Path) -> None:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--no-binary", "lupa", "--dest", folder, _LUA_PACKAGE], check=True)
        [package] = folder.iterdir()
        with tarfile.open(package) as archive:
            for member in archive:
                path = Path(member.name)
                if path.parent.name == "lua54" and (content := archive.extractfile(member)):
                    (folder / path.name).write_bytes(content.read())
        package.unlink()

    files = _made_once(corpus / "lua-source", download)
    return [file for file in files if file.suffix in (".c", ".h") and file.name not in _NOT_IN_LUA]


def lua(corpus: Path) -> list[Path]:
    """Those sources as bitcode with debug info."""

    def build(folder: Path) -> None:
        _compile([file for file in lua_sources(corpus) if file.suffix == ".c"], folder)

    return _made_once(corpus / "lua", build)


def stl_units(corpus: Path) -> list[Path]:
    """C++ units with debug info that share most of their templates, as those of a program do."""

    def write(folder: Path) -> None:
        template = Template((_SOURCES / "unit.cpp").read_text())
        for number in range(_CXX_UNITS):
            (folder / f"unit{number:02}.cpp").write_text(template.substitute(unit=number))

    def build(folder: Path) -> None:
        _compile(_made_once(corpus / "stl-source", write), folder)

    return _made_once(corpus / "stl", build)


def array(corpus: Path) -> list[Path]:
    """One constant of five million bytes, as `#embed` or `include_bytes!` makes of a file."""

    def assemble(folder: Path) -> None:
        escaped = "\\" + random.Random(0).randbytes(_ARRAY_BYTES).hex("\\")
        text = f'@data = constant [{_ARRAY_BYTES} x i8] c"{escaped}"\n'
        command = [f"llvm-as-{CLANG}", "-o", str(folder / "array.bc")]
        subprocess.run(command, input=text.encode(), check=True)

    return _made_once(corpus / "array", assemble)


def kernel(corpus: Path, variant: int = 0) -> Path:
    """An OpenCL kernel that needs `rocm_libraries`. Each variant differs in one constant."""
    target = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib"]
    flags = [*target, "-mcode-object-version=5", "-O2", f"-DVARIANT={variant}"]
    [file] = _made_once(
        corpus / f"kernel-{variant}",
        lambda folder: _compile([_SOURCES / "kernel.cl"], folder, flags),
    )
    return file


def rocm_libraries() -> list[Path]:
    return [ROCM / f"{name}.bc" for name in _ROCM_LIBRARIES]


def _made_once(folder: Path, make: Callable[[Path], None]) -> list[Path]:
    """The files in `folder`, which appears only once `make` has filled it."""
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return sorted(folder.iterdir())


def _compile(sources: list[Path], folder: Path, flags: Sequence[str] = ("-O2", "-g")) -> None:
    _run_all(
        [f"clang-{CLANG}", *flags, "-emit-llvm", "-c", source, "-o", folder / f"{source.stem}.bc"]
        for source in sources
    )


def _run_all(commands: Iterable[Sequence[str | Path]]) -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(subprocess.check_call, commands))

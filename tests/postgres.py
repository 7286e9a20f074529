"""A scratch PostgreSQL server on a private Unix socket, whose JIT dumps the modules it builds.

It runs from a private copy of the installation, so a test can install extensions into it.
"""

import getpass
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.llvm import tool

SETUP = """
create extension citext;
create table t as
  select i as a, 7::bigint * i as b, sqrt(i) as f, 'x' || i as s, ('Tag' || i)::citext as tag,
    date '2024-02-01' + i as d
  from generate_series(1, 20) as i;
analyze t;
"""
CREATE = "create function {}(int) returns int language c strict as '{}', '{}'"
_ALWAYS_COMPILE = "set jit_above_cost = 0; set jit_optimize_above_cost = -1"


def pg_config(flag):
    return Path(subprocess.check_output(["pg_config", flag], text=True).strip())


def server_bitcode():
    return pg_config("--pkglibdir") / "bitcode" / "postgres"


def first_missing():
    """Something that a scratch server and its extensions need and this machine lacks, or None.

    Distributions split PostgreSQL into many packages, and any of them can be missing.
    """
    if not shutil.which("pg_config"):
        return "pg_config"
    try:
        programs, libraries, pgxs = map(pg_config, ("--bindir", "--pkglibdir", "--pgxs"))
    except subprocess.CalledProcessError:  # Debian's is a wrapper, which can be there alone
        return "the pg_config of a PostgreSQL server"
    settings = pgxs.parents[1] / "Makefile.global"
    files = [
        *(programs / name for name in ("postgres", "initdb", "pg_ctl", "psql")),
        *(libraries / name for name in ("llvmjit.so", "citext.so", "bitcode/citext")),
        server_bitcode(),
        pg_config("--includedir-server") / "postgres.h",
        pgxs,
        settings,
    ]
    for file in files:
        if not file.exists():
            return str(file)
    built_with = dict(re.findall(r"^(\w+)\s*= *(\S+)", settings.read_text(), re.MULTILINE))
    llvm_lto = f"{built_with['LLVM_BINPATH']}/llvm-lto"
    for program in ("psql", "make", built_with["CC"], built_with["CLANG"], llvm_lto):
        if not shutil.which(program):
            return program
    if os.geteuid() == 0 and "postgres" not in (user.pw_name for user in pwd.getpwall()):
        return "the user `postgres`"
    return None


def disassembled(bitcode):
    return tool("llvm-dis-22", stdin=bitcode).decode()


def definitions(text):
    """Each function's linkage and name, without what a clash adds."""
    pattern = r'^define (available_externally|internal) [^@]*@"?(.+?)(?:\.\d+)?"?\('
    return set(re.findall(pattern, text, re.M))


def still_called(text):
    bodies = "".join(re.findall(r"^define [^@\n]*@(?:evalexpr|deform)_.*?^}", text, re.M | re.S))
    return set(re.findall(r'\bcall [^@\n]*@"?(?!llvm\.)([^("]+)', bodies))


@contextmanager
def scratch_server():
    """A running server that has the table of SETUP. It is stopped and removed afterwards."""
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="linkplan-pg-") as home:
        server = Server(Path(home))
        server.control("start")
        try:
            server.sql(SETUP)
            yield server
        finally:
            server.control("stop")


class Server:
    def __init__(self, home):
        self._home, self._data = home, home / "data"
        self._programs = pg_config("--bindir")
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(home, self._user)
        self._root = home / "root"
        self.bitcode = self._private(pg_config("--pkglibdir")) / "bitcode"
        self.variables = {"PGHOST": str(home), "PGDATABASE": "postgres", "PGPORT": "5432"}
        self.variables["PGUSER"] = self._user or getpass.getuser()
        self._copy_installation()
        self._run("initdb", "--auth=trust", "--no-sync", "--no-locale", self._data)
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = ''\nunix_socket_directories = '{home}'\nfsync = off"
            )

    def control(self, action):
        program = self._private(self._programs) / "postgres"
        options = ["--pgdata", self._data, "--log=server.log", "--mode=fast", "-p", program]
        self._run("pg_ctl", action, *options)

    def install(self, name, source):
        """Builds and installs the C source of a shared library with PGXS, as its author would."""
        folder = self._home / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / f"{name}.c").write_text(source)
        makefile = f"MODULES = {name}\nPGXS = {pg_config('--pgxs')}\ninclude $(PGXS)\n"
        (folder / "Makefile").write_text(makefile)
        command = ["make", "install", f"DESTDIR={self._root}"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    @contextmanager
    def changed(self, path, content):
        """New sessions find this content at `path`, which starts in the libraries' folder."""
        file = self.bitcode.parent / path
        for folder in reversed(file.parents):
            if folder.is_symlink() and folder.is_relative_to(self._root):
                shared = folder.resolve()  # the system's, which must not be written to
                folder.unlink()
                shutil.copytree(shared, folder, copy_function=os.symlink)
        kept = file.rename(self._home / f"kept-{file.name}")
        file.write_bytes(content)
        try:
            yield
        finally:
            kept.replace(file)

    def _private(self, path):
        return self._root / path.relative_to("/")

    def _copy_installation(self):
        """The server finds its folders from where its program is. Only that needs a real copy."""
        self._private(self._programs).mkdir(parents=True)
        shutil.copy(self._programs / "postgres", self._private(self._programs))
        libraries, shared = pg_config("--pkglibdir"), pg_config("--sharedir")
        self.bitcode.mkdir(parents=True)
        self._private(shared).parent.mkdir(parents=True, exist_ok=True)
        for path in (shared, *libraries.iterdir(), *(libraries / "bitcode").iterdir()):
            if not self._private(path).exists():
                self._private(path).symlink_to(path)

    def sql(self, *commands):
        """What psql prints for these commands, which share one session."""
        words = [f"--command={command}" for command in commands]
        return self._run("psql", "-XAt", "-vON_ERROR_STOP=1", "-h", self._home, *words, "postgres")

    def dump(self, query, *, inlined):
        """The query's module as bitcode, before the server's own import or after it."""
        return self.dumps(query, inlined=inlined, optimized=False)[0]

    def dumps(self, query, *, inlined=True, optimized=True):
        """Both of the files that the server writes: before it optimises, and after."""
        self.take_dumps()
        self.sql(
            _ALWAYS_COMPILE,
            f"set jit_inline_above_cost = {0 if inlined else -1}",
            f"set jit_optimize_above_cost = {0 if optimized else -1}",
            "set jit_dump_bitcode = on",
            query,
        )
        return list(self.take_dumps().values())

    def take_dumps(self):
        """Removes the dumps from the data folder, and returns their content by name."""
        taken = {dump.name: dump.read_bytes() for dump in sorted(self._data.glob("*.bc"))}
        for name in taken:
            (self._data / name).unlink()
        return taken

    def inlining_seconds(self, query, runs):
        """The "Inlining" time of each of several runs of `query` in one session."""
        explained = [f"explain analyze {query}"] * runs
        printed = self.sql(_ALWAYS_COMPILE, "set jit_inline_above_cost = 0", *explained)
        return [float(found) / 1000 for found in re.findall(r"Inlining ([\d.]+) ms", printed)]

    def _run(self, program, *arguments):
        # Without the PG* variables, which could point these programs at another server.
        environment = {name: value for name, value in os.environ.items() if name[:2] != "PG"}
        command = [self._programs / program, *arguments]
        return subprocess.check_output(
            command, user=self._user, cwd=self._home, env=environment, text=True
        )

"""The choice of a server's bitcode, the audit of its functions, and bundles, on small stand-ins."""

import json
import os

import pytest

from tests.docs.manual import ROOT
from tests.llvm import assemble, need
from tests.project import calling, returning

BKI = """# PostgreSQL {major}
create pg_proc 1255
 (
 oid = oid ,
 proname = name ,
 prolang = oid ,
 prokind = char ,
 proargtypes = oidvector FORCE NOT NULL ,
 prosrc = text
 )
insert ( 177 plus 12 f '23 1007' plus )
close pg_proc
create pg_type 1247
 (
 oid = oid ,
 typname = name
 )
insert ( 23 int4 )
insert ( 1007 _int4 )
close pg_type
"""


def state(fields):
    return (
        f"%struct.State = type {{ {', '.join(['i32'] * fields)} }}\n"
        "@state = external global %struct.State\n"
    )


@pytest.fixture
def install(project, monkeypatch):
    """Makes an installation, and puts its `pg_config` last on the PATH, which has no other."""
    need("llvm-as-14")
    monkeypatch.setattr("linkplan.postgres.installation._USUAL_FOLDERS", ())
    monkeypatch.setenv("LINKPLAN_LLVM_PATH", str(project.folder))
    folders = []

    def install(major, llvm, text, builtins=("plus",), fields=1):
        lib = f"pg{major}/lib"
        version = f'@version = constant [16 x i8] c"PostgreSQL {major}.1\\00"'
        table = "".join(f"declare i32 @{name}()\n" for name in builtins)
        entries = ", ".join(f"i32 ()* @{name}" for name in builtins)
        table += f"@fmgr_builtins = constant [{len(builtins)} x i32 ()*] [{entries}]"
        files = {"utils/adt/version.bc": version, "utils/fmgrtab.bc": table, "int.bc": text}
        for name, content in files.items():
            project.write(f"{lib}/bitcode/postgres/{name}", assemble(content, llvm))
        project.write(f"{lib}/llvmjit_types.bc", assemble(state(fields), llvm))
        project.write(f"pg{major}/share/postgres.bki", BKI.format(major=major))
        script = f"#!/bin/sh\necho '{project.folder / lib}'"
        project.write(f"pg{major}/bin/pg_config", script).chmod(0o755)
        folders.append(str(project.folder / f"pg{major}/bin"))

    def ask(*arguments):
        with monkeypatch.context() as patch:
            patch.setenv("PATH", os.pathsep.join(folders))
            return project.linkplan("postgres", *arguments)

    install.ask = ask
    return install


def test_a_dump_gets_the_bitcode_of_its_own_server(install, project):
    project.write("data/1.bc", assemble(calling("evalexpr_0_0", "plus") + state(2), 19))
    install(15, 14, returning("plus"), fields=2)
    install(16, 19, returning("plus"), fields=1)
    status, _, err = install.ask("data/1.bc")
    assert status == 1 and "written by LLVM 19" in err and "`struct.State` has 2 fields" in err
    install(17, 19, returning("plus"), fields=2)
    assert "pg17/lib/bitcode (PostgreSQL 17.1, LLVM 19)" in install.ask("data/1.bc").out
    assert "error[wrong-bitcode]" in install.ask("data/1.bc", "--bitcode", "pg15/lib/bitcode").err
    install(18, 19, returning("plus"), fields=2)
    assert "does not show which of these servers" in install.ask("data/1.bc").err
    project.write("data/PG_VERSION", "18\n")
    assert "PostgreSQL 18.1" in install.ask("data/1.bc").out


def test_a_live_server_refuses_another_releases_bitcode(install, server, ask):
    install(16, 14, returning("plus"))
    status, _, err = ask("--sql", "select a + 1 from t", "--bitcode", "pg16/lib/bitcode")
    assert status == 1 and "the server is PostgreSQL" in err and server.take_dumps() == {}


def test_what_a_release_gained_and_lost(install, project):
    weak = {name: returning(name, linkage="weak") for name in ("plus", "minus")}
    install(15, 14, returning("plus") + weak["minus"] + returning("old"), ["plus", "minus", "old"])
    install(17, 19, weak["plus"] + returning("minus"), ["plus", "minus"])
    assert install.ask("--builtins", "--require", "plus").status == 0
    assert install.ask("--builtins", "--require", "minus").status == 1
    against = ["--builtins", "--against", "pg17/lib/bitcode"]
    status, out, err = install.ask(*against, "--fail-on-loss")
    assert status == 1 and err.endswith("a loss for `plus`\n")
    assert [line.split("Now")[0].split("Before")[0].split() for line in out.splitlines()[1:4]] == [
        ["plus", "plus(integer,integer[])", "yes", "->", "no"],
        ["minus", "no", "->", "yes"],
        ["old", "yes", "->", "absent"],
    ]
    status, out, _ = install.ask(*against, "--json", "--bundle", "bundle")
    assert status == 0 and [row["loss"] for row in json.loads(out)["rows"]] == [True, False, False]
    assert "4 expectations held" in project.linkplan("test", "bundle").out


def test_another_release_is_not_trusted_to_inline_into_this_ones_query(install, project):
    install(15, 14, returning("plus"))
    install(17, 19, returning("plus", linkage="weak"))
    project.write("1.bc", assemble(calling("evalexpr_0_0", "plus"), 14))
    out = install.ask("1.bc", "--against", "pg17/lib/bitcode").out
    assert "yes -> no  ? -> no" in out and "only the imports are compared" in out
    status, _, err = install.ask("1.bc", "--budget", 1, "--fail-on-loss")
    assert status == 1 and "cannot judge what is inlined" in err


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--extension postgres", "use --builtins"),
        ("--builtins --fail-on-loss", "needs a change to judge"),
        ("--builtins --decay 2", "not a number from 0 to 1"),
        ("--sql ;", "--sql is empty"),
        ("--builtins --replace version.bc=new.bc", "did you mean `postgres/utils/adt/version.bc`"),
        ("--builtins --replace int.bc=new.bc", "the server's LLVM 14 cannot read it"),
        ("--builtins --replace int.bc=pg15/bin/pg_config", "pg_config:1"),
        ("--builtins --replace int.bc=new.bc --report new.bc", "new.bc"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(install, project, arguments, complaint):
    install(15, 14, returning("plus"))
    new = project.write("new.bc", content := assemble(returning("plus"), 19))
    status, _, err = install.ask(*arguments.split())
    assert status and complaint in err and new.read_bytes() == content


def test_the_recipes_bundle_is_what_the_command_writes(project):
    need("opt-16")
    sources, bundle = ROOT / "recipes/postgres-jit", ROOT / "recipes/postgres-bundle"
    project.linkplan(
        *["postgres", sources / "filter.ll", sources / "serial.ll", "--bundle", "new"],
        *["--bitcode", sources / "bitcode"],
        *["--replace", f"sequence.ll={bundle}/replacements/postgres/sequence.ll"],
    )
    (project.folder / "old").symlink_to(bundle)
    assert project.files("new") == project.files("old")

"""Imports are most of a small command's time, so each command imports only what it uses."""

import os
import subprocess
import sys

from tests.llvm import assemble
from tests.project import ENVIRONMENT, returning

LIST_IMPORTS = "import sys, linkplan.cli as cli; assert not cli.main(); print(*sys.modules)"

ONLY_FOR_LARGE_WORK = "multiprocessing concurrent logging distributed rich subprocess tempfile"
ONLY_FOR_PLANS = "yaml jinja2 jsonschema json filecheck linkplan.report linkplan.plan.loader"
ONLY_ON_REQUEST = (
    "linkplan.passes linkplan.ir.body linkplan.link.importing linkplan.load.libraries "
    "linkplan.load.archives linkplan.target.attributes linkplan.toolchain.opt_and_llc "
    "linkplan.load.images linkplan.link.search linkplan.demangling shutil"
)


def modules_imported_by(arguments):
    command = [sys.executable, "-c", LIST_IMPORTS, *arguments]
    printed = subprocess.check_output(command, env=os.environ | ENVIRONMENT, text=True)
    return set(printed.splitlines()[-1].split())


def imported(unwanted, *arguments):
    """Those of the `unwanted` packages that the command imports."""
    return set(unwanted.split()) & modules_imported_by(arguments)


def test_help_imports_no_command():
    ours = {name for name in modules_imported_by(["--help"]) if name.startswith("linkplan")}
    assert ours == {"linkplan", "linkplan.cli", "linkplan.version"}


def test_a_run_imports_jsonschema_only_for_a_plan_that_its_cache_has_not_seen(project):
    project.app()
    run = ["run", "p.plan.yaml"]
    assert "jsonschema" in modules_imported_by(run)
    assert "jsonschema" not in modules_imported_by(run)
    project.app("llvm: 7\n")
    assert "`llvm` must be a whole number from 13 to 99" in project.run().err


def test_a_small_link_of_text(project):
    project.write("a.ll", returning("f"))
    unwanted = f"{ONLY_FOR_LARGE_WORK} {ONLY_FOR_PLANS} {ONLY_ON_REQUEST} linkplan.bitcode.reading"
    unwanted += " linkplan.ir.tables.debug_info"
    found = imported(f"{unwanted} linkplan.link.linker", "link", "-S", "-j2", "a.ll")
    assert found == {"linkplan.link.linker"}


def test_a_small_link_loads_at_most_110_of_our_modules(project):
    project.write("a.ll", "define void @f() {\n  ret void\n}\n")
    loaded = modules_imported_by(["link", "-S", "a.ll"])
    assert len([name for name in loaded if name.startswith("linkplan")]) <= 110


def test_a_small_link_of_bitcode(project):
    project.write("a.bc", assemble(returning("f")))
    unwanted = f"{ONLY_FOR_LARGE_WORK} {ONLY_FOR_PLANS} {ONLY_ON_REQUEST} linkplan.ir.text.reader"
    assert not imported(unwanted, "link", "-S", "-j2", "a.bc")


def test_a_run_that_the_cache_answers(project):
    project.app()
    assert project.run().status == 0
    unwanted = (
        "multiprocessing subprocess jsonschema linkplan.link.linker linkplan.ir.text.reader "
        "linkplan.bitcode.reading linkplan.verify linkplan.load.dialects.dialect "
        "linkplan.passes linkplan.target.attributes"
    )
    assert not imported(unwanted, "run", "p.plan.yaml", "--out-dir", "out")


def test_a_warm_run_of_bitcode_imports_no_reader(project):
    project.write("a.bc", assemble(returning("f")))
    project.plan("modules: {a: a.bc}\noutputs: [{module: a, file: a.ll}]")
    readers = "linkplan.bitcode.reading linkplan.load.objects"
    assert imported(readers, "run", "p.plan.yaml") == {"linkplan.bitcode.reading"}
    assert not imported(readers, "run", "p.plan.yaml")

from tests.llvm import assemble, tool
from tests.verify.test_pass import BROKEN

GOOD = "define i32 @f(i32 %a) {\n  ret i32 %a\n}\n"


def test_each_fault_of_each_file_is_shown_at_its_line(project):
    project.write("good.bc", assemble(GOOD))
    project.write("a.ll", GOOD.replace("ret", "add i64 %a, 1\n  sub i8 %a, 1\n  ret"))
    project.write("b.ll", "; ModuleID = 'b'\ndeclare void @g() nounwnd\n")
    status, _, err = project.linkplan("verify", "a.ll", "good.bc", "missing.ll", "b.ll")
    assert status == 1
    places = [line.split(" ")[0] for line in err.splitlines() if "error[" in line]
    assert places == ["a.ll:2:", "a.ll:3:", "missing.ll:", "b.ll:2:"]
    assert "did you mean `nounwind`?" in err
    assert project.linkplan("verify", "good.bc") == (0, "", "")


def test_broken_debug_info_is_a_warning_as_in_llvm(project):
    project.write("a.ll", BROKEN["in another function"])
    status, _, err = project.linkplan("verify", "a.ll")
    assert status == 0 and "warning[invalid-ir]" in err


def test_a_later_clangs_keywords_are_not_judged(project):
    ident = '!llvm.ident = !{!0}\n!0 = !{!"clang version 30.0.0"}\n'
    project.write("a.ll", f"declare void @g(ptr novel)\n{ident}")
    assert project.linkplan("verify", "a.ll").status == 0


def test_printed_syntax_that_is_not_known_is_called_newer_unless_a_known_clang_printed_it(project):
    text = "; ModuleID = 'a'\ndeclare void @g() denormal_fpenv(preservesign)\n"
    project.write("a.ll", text)
    status, _, err = project.linkplan("verify", "a.ll")
    assert status == 0 and err.startswith("a.ll:2: warning[newer-syntax]") and "invalid" not in err
    project.write("a.ll", text + '!llvm.ident = !{!0}\n!0 = !{!"clang version 22.1.0"}\n')
    assert project.linkplan("verify", "a.ll").status == 1


def test_cpp_and_rust_with_debug_info_are_taken(project, request):
    inputs = request.config.rootpath / "tests/bitcode/inputs"
    flags = ["-O1", "-g", "-c", "-emit-llvm", "-o-", inputs / "program.cpp"]
    project.write("14.bc", tool("clang++-14", *flags))
    project.write("22.bc", tool("clang++-22", *flags))
    flags = ["-g", "--crate-type=lib", "--emit=llvm-ir", inputs / "program.rs"]
    tool("rustc", *flags, "-o", project.folder / "rust.ll")
    assert project.linkplan("verify", "14.bc", "22.bc", "rust.ll") == (0, "", "")


def test_a_damaged_ident_is_shown_at_its_line(project):
    project.write("a.ll", '!llvm.ident = !{!0}\n!0 = !{!"a" !"b"}\n')
    assert project.linkplan("verify", "a.ll").err.startswith("a.ll:2: error[invalid-ir]")

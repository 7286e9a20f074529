"""What LLVM upgrades as it reads an old input is upgraded in every kind of output."""

import re

import pytest

from tests.llvm import assemble, need, normalized, tool

ARM = "--target=aarch64-linux-gnu"
PROTECTED = "-mbranch-protection=standard"
OPTED_OUT = '__attribute__((target("branch-protection=none")))'
NEW = "define void @new() {\n  ret void\n}\n"


def compiled(version, source, *flags):
    return tool(
        f"clang-{version}", "-xc", "-", "-O1", "-c", "-emit-llvm", "-o-", *flags, stdin=source
    )


def old_bitcode(text):
    """It is not verified: some of what still older LLVMs wrote is refused by LLVM 14 as text."""
    return tool("llvm-as-14", "-disable-verify", "-o", "-", stdin=text)


def caller(name, attribute=""):
    return f"int ext(void); {attribute} int {name}(void) {{ return ext() + 1; }}\n"


def linked(project, *inputs, output="out.ll"):
    """What linkplan and llvm-link make of these inputs, as LLVM 22 prints them."""
    files = [project.write(f"{index}.in", content) for index, content in enumerate(inputs)]
    as_text = ["-S"] if output.endswith(".ll") else []
    done = project.linkplan("link", *as_text, *files, "-o", output)
    assert done.status == 0, done.err
    ours = tool("opt-22", "-S", output).decode()
    theirs = tool("llvm-link-22", "-S", "--suppress-warnings", *files)
    return normalized(ours), normalized(theirs)


def meaning(text):
    """Its lines in any order, with attribute groups and plain nodes in the place of their names."""
    groups = dict(re.findall(r"^attributes (#\d+) = (.*)", text, re.M))
    nodes = dict(re.findall(r"^(!\d+) = (.*)", text, re.M))
    lines = re.findall(r"^(?!attributes|;|source_filename|target|!llvm.module).+", text, re.M)
    opened = (re.sub(r"^!\d+ = ", "", line) for line in lines)

    def expanded(line):
        return re.sub(r"[#!]\d+", lambda name: expanded((groups | nodes)[name[0]]), line)

    return sorted(map(expanded, opened))


@pytest.mark.parametrize("output", ["out.ll", "out.bc"])
@pytest.mark.parametrize(
    ("old_flags", "new_flags"),
    [
        ([ARM, PROTECTED], [ARM]),
        ([ARM, PROTECTED], [ARM, PROTECTED]),
        ([ARM], [ARM, PROTECTED]),
        ([ARM, "-mbranch-protection=pac-ret+leaf+b-key"], [ARM, PROTECTED]),
        (["--target=x86_64-linux-gnu", "-fcf-protection"], ["--target=x86_64-linux-gnu"]),
    ],
)
def test_each_function_keeps_its_branch_protection(project, old_flags, new_flags, output):
    opted_out = caller("opted_out", OPTED_OUT * (ARM in old_flags))
    old = compiled(14, caller("old") + opted_out, *old_flags)
    new = compiled(
        22, caller("new") + caller("new_out", OPTED_OUT * (ARM in old_flags)), *new_flags
    )
    ours, theirs = linked(project, old, new, output=output)
    assert meaning(ours) == meaning(theirs)


def test_branch_protection_reaches_the_code_of_llvm_19(project):
    need("llc-19")
    old = compiled(14, caller("old") + caller("opted_out", OPTED_OUT), ARM, PROTECTED)
    project.write("old.bc", old)
    project.write("new.bc", assemble(NEW, 19))
    project.plan("""
        llvm: 19
        modules: {app: {files: [old.bc, new.bc]}}
        outputs: [{module: app, file: app.s}]
    """)
    assert project.run().status == 0
    protected, _, rest = project.read("out/app.s").partition("opted_out:")
    assert re.search(r"hint\s+#25|paciasp", protected)
    assert not re.search(r"hint\s+#(25|34)|paciasp|bti", rest.partition(".Lfunc_end")[0])


def test_an_imported_function_keeps_its_branch_protection(project):
    project.write("old.bc", compiled(14, caller("old"), ARM, PROTECTED))
    project.write("new.bc", compiled(22, "int old(void); int new(void) { return old(); }", ARM))
    project.plan("""
        modules: {app: new.bc, old: old.bc}
        edges: [{kind: import, from: old, to: app}]
        outputs: [{module: app, file: app.ll}]
    """)
    assert project.run().status == 0
    (header,) = (
        line for line in meaning(normalized(project.read("out/app.ll"))) if "@old() l" in line
    )
    assert '"branch-target-enforcement" ' in header
    assert '"sign-return-address"="non-leaf"' in header


@pytest.mark.parametrize("module", ["old.bc", "{files: [old.bc]}", "{files: [old.bc, new.bc]}"])
def test_a_function_stays_in_the_section_of_its_pragma(project, module):
    need("llc-22")
    source = '#pragma clang section text=".ramfunc"\nint in_ram(int x) { return x + 1; }'
    project.write("old.bc", compiled(14, source, "--target=x86_64-linux-gnu"))
    project.write("new.bc", assemble(NEW))
    project.plan(f"llvm: 22\nmodules: {{app: {module}}}\noutputs: [{{module: app, file: app.o}}]")
    assert project.run().status == 0
    assert re.search(rb"\.ramfunc\s.* in_ram", tool("llvm-objdump-22", "-t", "out/app.o"))


def test_an_input_that_is_an_output_by_itself_is_upgraded(project):
    project.write("old.bc", old_bitcode('define void @f() "implicit-section-name"="a" {ret void}'))
    project.plan("modules: {app: old.bc}\noutputs: [{module: app, file: app.ll}]")
    assert project.run().status == 0
    assert 'define void @f() section "a"' in project.read("out/app.ll")


OLD_MODULES = {
    "section": """
        declare void @elsewhere() "implicit-section-name"="far"
        define void @f() cold "implicit-section-name"="near" section "other" {
          call void @elsewhere()
          ret void
        }""",
    "frame pointer": """
        define void @f() "no-frame-pointer-elim"="true" "null-pointer-is-valid"="true" {
          ret void
        }""",
    "strictfp": """
        declare double @sin(double)
        define double @lax(double %x) {
          %y = call double @sin(double %x) nounwind strictfp
          ret double %y
        }
        define double @strict(double %x) strictfp {
          %y = call double @sin(double %x) nounwind strictfp
          ret double %y
        }""",
    "atomics": """
        define void @f(float* %p, i32* %q) "amdgpu-unsafe-fp-atomics"="true" {
          %a = atomicrmw fadd float* %p, float 1.0 monotonic
          %b = atomicrmw add i32* %q, i32 1 monotonic
          ret void
        }""",
    "alignment of an integer": """
        define align 4 i32 @f(i32 signext align 8 %x, i8* align 2 %p) {
          %y = call align 4 i32 @f(i32 signext align 8 %x, i8* align 2 %p)
          ret i32 %y
        }""",
    "property": '!n = !{!0}\n!0 = !DIObjCProperty(setter: "set", getter: "get")',
    "linker options": """
        !llvm.module.flags = !{!0}
        !llvm.linker.options = !{!2}
        !0 = !{i32 6, !"Linker Options", !1}
        !1 = !{!2}
        !2 = !{!"-lz"}""",
    "marker": """
        !clang.arc.retainAutoreleasedReturnValueMarker = !{!0}
        !0 = !{!"mov fp, fp # marker"}""",
    "marker in assembly": r"""
        define void @f() {
          call void asm "mov\09fp, fp # marker for objc_retainAutoreleaseReturnValue", ""()
          ret void
        }""",
    "code object version": """
        !llvm.module.flags = !{!0}
        !0 = !{i32 1, !"amdgpu_code_object_version", i32 500}""",
}


@pytest.mark.parametrize("output", ["out.ll", "out.bc"])
@pytest.mark.parametrize("name", OLD_MODULES)
def test_old_bitcode_means_what_llvm_makes_of_it(project, name, output):
    ours, theirs = linked(project, old_bitcode(OLD_MODULES[name]), assemble(NEW), output=output)
    assert meaning(ours) == meaning(theirs)


@pytest.mark.parametrize("name", ["section", "strictfp", "atomics"])
def test_old_text_may_have_its_attributes_in_place(project, name):
    ours, _ = linked(project, OLD_MODULES[name], assemble(NEW))
    _, theirs = linked(project, old_bitcode(OLD_MODULES[name]), assemble(NEW))
    assert meaning(ours) == meaning(theirs)


def test_the_call_that_is_upgraded_is_not_one_whose_text_starts_alike(project):
    old = """
        declare void @g()
        define void @f() {
          call void @g() #10
          call void @g() #1
          ret void
        }
        attributes #1 = { strictfp }
        attributes #10 = { cold }"""
    ours, _ = linked(project, old, assemble(NEW))
    _, theirs = linked(project, old_bitcode(old), assemble(NEW))
    assert meaning(ours) == meaning(theirs)


def test_a_renamed_flag_is_merged_with_its_new_name(project):
    old = OLD_MODULES["code object version"]
    ours, theirs = linked(project, old, old.replace("amdgpu", "amdhsa"))
    assert meaning(ours) == meaning(theirs)


def test_what_old_objective_c_no_longer_needs_is_dropped(project):
    old = """
        declare i8* @make()
        declare void @clang.arc.use(...)
        define void @f() {
          %p = call i8* @make() [ "clang.arc.attachedcall"() ]
          call void (...) @clang.arc.use(i8* %p)
          ret void
        }"""
    project.write("old.bc", old_bitcode(old))
    project.write("new.bc", assemble(NEW))
    assert project.linkplan("link", "-S", "old.bc", "new.bc", "-o", "out.ll").status == 0
    text = normalized(project.read("out.ll"))
    assert "attachedcall" not in text
    assert "call void (...) @llvm.objc.clang.arc.use(ptr %p)" in text


def test_objective_cs_old_marker_becomes_a_flag_only_beside_that_flag(project):
    marker = "clang.arc.retainAutoreleasedReturnValueMarker"
    project.write("old.ll", f'!{marker} = !{{!0}}\n!0 = !{{!"nop # marker"}}')
    flag = f'!{{i32 1, !"{marker}", !"nop ; marker"}}'
    project.write("new.ll", f"!llvm.module.flags = !{{!0}}\n!0 = {flag}")
    assert f"!{marker} = " in project.linkplan("link", "-S", "old.ll").out
    both = project.linkplan("link", "-S", "old.ll", "new.ll").out
    assert f"!{marker} = " not in both and normalized(both).count(flag) == 1

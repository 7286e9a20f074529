import pytest

from linkplan import module_text, parse_module
from tests.llvm import assemble, execute, tool

# clang emits `mark` after `run`, and then moves the address of the label into it.
PROGRAM = """
static void *volatile kept;
__attribute__((noinline)) static void mark(void *where) { kept = where; }
int run(int n) {
  void *volatile other = &&early;
  mark(&&done);
  goto *(n ? kept : other);
early:
  return 3;
done:
  return 7;
}
int main(int count, char **arguments) { return run(count); }
"""
OWNER = "define void @f() {\n  br label %1\n1:\n  ret void\n}\n"
USER = "define ptr @g() {\n  ret ptr blockaddress(@f, %1)\n}\n"


def rewritten(content):
    return module_text(parse_module(content, "in", verify=False))


def test_a_later_function_may_take_the_address_of_a_numbered_block(tmp_path):
    text = rewritten(
        tool("clang-22", "-xc", "-O2", "-c", "-emit-llvm", "-o", "-", "-", stdin=PROGRAM)
    )
    assert "blockaddress(@run" in text[text.index("define internal") :]
    assert execute(text, tmp_path).returncode == 7


@pytest.mark.parametrize("user", [USER, "!named = !{!0}\n!0 = !{ptr blockaddress(@f, %1)}\n"])
def test_a_block_gets_a_name_where_its_number_would_be_forgotten(user):
    text = rewritten((OWNER + user).encode())
    assert "blockaddress(@f, %address.taken" in text
    assemble(text)


def test_a_block_keeps_its_number_where_that_is_enough():
    assert "blockaddress(@f, %1)" in rewritten((USER + OWNER).encode())

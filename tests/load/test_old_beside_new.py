"""What LLVM upgrades as it reads an old input is upgraded in every kind of output."""

import re

import pytest

from linkplan.cli.main import main
from tests.llvm import assemble, normalized, tool

ARM = "--target=aarch64-linux-gnu"
PROTECTED = "-mbranch-protection=standard"
CALLER = "int ext(void); {} int {}(void) {{ return ext() + 1; }}\n"
OPTED_OUT = '__attribute__((target("branch-protection=none")))'

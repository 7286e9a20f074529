import pytest

from linkplan import link_into, parse_module


def linked(*triples):
    modules = (parse_module(f'target triple = "{triple}"') for triple in triples)
    return link_into(*modules, target_mismatch="warn")


def merged_triple(destination, source):
    return linked(destination, source).module.triple


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("", "aarch64-apple-ios"),
        ("x86_64-unknown-linux-gnu", "x86_64-pc-linux-gnu"),
        ("x86_64-linux-gnu", "amd64-redhat-linux"),
        ("arm64-apple-macosx14.0.0", "aarch64-apple-darwin21"),
        ("armv7-none-eabi", "thumbv7-unknown-none-eabi"),
        ("armv8-unknown-linux-gnueabihf", "armv8a-unknown-linux-gnueabihf"),
        ("x86_64-pc-windows-msvc19.33.0", "x86_64-pc-win32"),
        ("x86_64-w64-mingw32", "x86_64-pc-windows-gnu"),
        ("x86_64-unknown-linux5.10.0-gnu2.31.0", "x86_64-linux-gnu"),
        ("x86_64-unknown-linux4.19.0-gnux322.31.0", "x86_64-linux-gnux32"),
        ("unknown-unknown-unknown", "arm64-apple-macosx"),
        ("nvptx64-nvidia-gpulibs", "nvptx-nvidia-cuda"),
        ("wasm32-wasi", "wasm32-unknown-wasip1"),
        ("wasm32", "wasm32-unknown-unknown"),
    ],
)
def test_two_spellings_of_one_target(first, second):
    assert linked(first, second).warnings == linked(second, first).warnings == ()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("x86_64-pc-linux-gnu", "i686-pc-linux-gnu"),
        ("x86_64-pc-linux-gnu", "x86_64-pc-linux-gnux32"),
        ("x86_64-pc-linux-gnu", "x86_64-pc-linux-musl"),
        ("armv7-linux-gnueabi", "armv7-linux-gnueabihf"),
        ("armv7-none-eabi", "thumbv6m-none-eabi"),
        ("arm64-apple-ios17", "arm64-apple-ios17-simulator"),
        ("arm64-apple-ios", "arm64-apple-macosx"),
        ("nvptx64-nvidia-gpulibs", "amdgcn-amd-amdhsa"),
        ("wasm32-wasip1", "wasm32-wasip2"),
    ],
)
def test_different_targets(first, second):
    assert [found.code for found in linked(first, second).warnings] == ["target-mismatch"]


def test_the_later_apple_version_wins_and_otherwise_the_destination():
    old, new = "x86_64-apple-macosx10.9.0", "x86_64-apple-macosx10.10.0"
    assert merged_triple(old, new) == merged_triple(new, old) == merged_triple("", new) == new
    assert merged_triple("x86_64-linux-gnu", "x86_64-pc-linux-gnu") == "x86_64-linux-gnu"

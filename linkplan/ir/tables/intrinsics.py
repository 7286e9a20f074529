"""The intrinsics that came after LLVM 13, but for those of one target.

An earlier LLVM takes such a name for that of a plain function, and emits a call of it.
"""

from functools import cache

from linkplan.ir.tables.keywords import OLDEST

_MASKED_POINTERS = {"load": 0, "gather": 0, "store": 1, "scatter": 1}
UNALIGNED_MASKED_SINCE = 22  # before, they took their alignment as an argument
# The intrinsics that have a pointer with the attribute `elementtype`, and its place.
_ELEMENT_TYPED = {
    ("@llvm.preserve.array.access.index", "@llvm.preserve.struct.access.index"): 0,
    ("@llvm.aarch64.ldaxr.", "@llvm.aarch64.ldxr.", "@llvm.arm.ldaex.", "@llvm.arm.ldrex."): 0,
    ("@llvm.aarch64.stlxr.", "@llvm.aarch64.stxr.", "@llvm.arm.stlex.", "@llvm.arm.strex."): 1,
    ("@llvm.experimental.gc.statepoint",): 2,
}

# Without `llvm.` and the suffixes for types. One that ends in `.` is older, and gained a suffix.
_NEW_IN = {
    14: """
        asan.check.memaccess coro.align experimental.vp.splice instrprof.cover ptrauth.auth
        ptrauth.blend ptrauth.resign ptrauth.sign ptrauth.sign.generic ptrauth.strip vp.merge
        vp.reduce.add vp.reduce.and vp.reduce.fadd vp.reduce.fmax vp.reduce.fmin vp.reduce.fmul
        vp.reduce.mul vp.reduce.or vp.reduce.smax vp.reduce.smin vp.reduce.umax vp.reduce.umin
        vp.reduce.xor vp.select
    """,
    15: """
        experimental.vp.strided.load experimental.vp.strided.store fptrunc.round is.fpclass
        public.type.test vector.extract vector.insert vp.fcmp vp.fma vp.fneg vp.fpext vp.fptosi
        vp.fptoui vp.fptrunc vp.icmp vp.inttoptr vp.ptrtoint vp.sext vp.sitofp vp.trunc vp.uitofp
        vp.zext
    """,
    16: """
        get.rounding threadlocal.address var.annotation. vp.abs vp.bitreverse vp.bswap vp.ceil
        vp.copysign vp.ctlz vp.ctpop vp.cttz vp.fabs vp.floor vp.fmuladd vp.fshl vp.fshr vp.maxnum
        vp.minnum vp.nearbyint vp.rint vp.round vp.roundeven vp.roundtozero vp.smax vp.smin vp.sqrt
        vp.umax vp.umin
    """,
    17: """
        callbr.landingpad experimental.constrained.ldexp experimental.convergence.anchor
        experimental.convergence.entry experimental.convergence.loop experimental.get.vector.length
        experimental.vector.deinterleave2 experimental.vector.interleave2 frexp get.fpenv
        instrprof.timestamp ldexp reset.fpenv set.fpenv type.checked.load.relative
        vector.reduce.fmaximum vector.reduce.fminimum
    """,
    18: """
        coro.end.results exp10 experimental.cttz.elts experimental.vp.reverse get.fpmode
        instrprof.mcdc.condbitmap.update instrprof.mcdc.parameters instrprof.mcdc.tvbitmap.update
        preserve.static.offset reset.fpmode set.fpmode stackrestore. stacksave. vp.is.fpclass
        vp.maximum vp.minimum
    """,
    19: """
        acos allow.runtime.check allow.ubsan.check asin atan coro.await.suspend.bool
        coro.await.suspend.handle coro.await.suspend.void cosh experimental.constrained.acos
        experimental.constrained.asin experimental.constrained.atan experimental.constrained.cosh
        experimental.constrained.sinh experimental.constrained.tan experimental.constrained.tanh
        experimental.vector.compress experimental.vector.histogram.add
        experimental.vector.partial.reduce.add experimental.vp.splat
        hwasan.check.memaccess.fixedshadow hwasan.check.memaccess.shortgranules.fixedshadow
        instrprof.callsite readsteadycounter scmp sinh tan tanh ucmp va_copy. va_end. va_start.
        vector.deinterleave2 vector.interleave2 vector.reverse vector.splice vp.llrint vp.lrint
        vp.reduce.fmaximum vp.reduce.fminimum vp.sadd.sat vp.ssub.sat vp.uadd.sat vp.usub.sat
    """,
    20: """
        atan2 coro.begin.custom.abi experimental.constrained.atan2 experimental.memset.pattern
        experimental.vector.match fake.use maximumnum minimumnum sincos stepvector
    """,
    21: """
        experimental.vector.histogram.uadd.sat experimental.vector.histogram.umax
        experimental.vector.histogram.umin modf objc.claimAutoreleasedReturnValue sincospi
        thread.pointer. vector.deinterleave3 vector.deinterleave4 vector.deinterleave5
        vector.deinterleave6 vector.deinterleave7 vector.deinterleave8 vector.interleave3
        vector.interleave4 vector.interleave5 vector.interleave6 vector.interleave7
        vector.interleave8
    """,
    22: """
        alloc.token.id allow.sanitize.address allow.sanitize.hwaddress allow.sanitize.memory
        allow.sanitize.thread clmul coro.is_in_ramp loop.dependence.raw.mask
        loop.dependence.war.mask protected.field.ptr reloc.none stackaddress
        vector.partial.reduce.add vector.partial.reduce.fadd
    """,
}


def masked_pointer(name: str) -> int | None:
    """Which argument is the pointer, if this is a masked load, store, gather or scatter."""
    return _MASKED_POINTERS.get(name.split(".")[2]) if name.startswith("@llvm.masked.") else None


def element_typed_arguments(callee: str) -> list[int]:
    """The places of the pointers that need `elementtype`, in a call of an intrinsic or assembly."""
    if not callee.startswith("asm "):
        return [place for names, place in _ELEMENT_TYPED.items() if callee.startswith(names)]
    passed = filter(takes_argument, callee.split('"')[-2].split(","))
    return [index for index, each in enumerate(passed) if each.startswith(("*", "=*"))]


def takes_argument(constraint: str) -> bool:
    """Of inline assembly. A direct output, a clobber and a label take none."""
    return constraint.startswith("=*") or not constraint.startswith(("=", "~", "!"))


def intrinsic_since(name: str) -> int:
    """The first LLVM that has an intrinsic such as `@llvm.ldexp.f32.i32`, as far as is known."""
    stem = name.removeprefix("@llvm.")
    while stem and stem not in _first_versions():
        stem = stem[:-1] if stem[-1] == "." else stem[: stem.rfind(".") + 1]
    return _first_versions().get(stem, OLDEST)


@cache
def _first_versions() -> dict[str, int]:
    return {stem: version for version, listed in _NEW_IN.items() for stem in listed.split()}

# yaml-language-server: $schema=../../schemas/plan.schema.json
version: 1
description: >-
  An OpenCL kernel with ROCm's device libraries, for two GPUs. `ld.lld -shared` makes each object
  a code object that the runtime can load.

vars:
  # Debian's rocm-device-libs. For AMD's packages: --set rocm=/opt/rocm/amdgcn/bitcode
  rocm: /usr/lib/x86_64-linux-gnu/amdgcn/bitcode

matrix:
  gpu:
    - {isa: 906, wave64: on}
    - {isa: 1030, wave64: off}

libraries:
  device:
    files:
      - $(rocm)/opencl.bc
      - $(rocm)/ocml.bc
      - $(rocm)/ockl.bc
      # Each of these defines one constant, by which the code above picks its path.
      - $(rocm)/oclc_isa_version_$(isa).bc
      - $(rocm)/oclc_wavefrontsize64_$(wave64).bc
      - $(rocm)/oclc_abi_version_500.bc
      - $(rocm)/oclc_correctly_rounded_sqrt_off.bc
      - $(rocm)/oclc_daz_opt_off.bc
      - $(rocm)/oclc_finite_only_off.bc
      - $(rocm)/oclc_unsafe_math_off.bc

llvm: 22

modules:
  kernel:
    compile: waves.cl
    flags: [--target=amdgcn-amd-amdhsa, -mcpu=gfx$(isa), -mcode-object-version=5, -nogpulib, -O2]
    pipeline:
      # The libraries name no processor, so that they fit all.
      - attributes: {target-cpu: gfx$(isa)}
      - opt: default<O3>

edges:
  - {from: device, to: kernel, linkage: internal}

outputs:
  - {module: kernel, file: waves-gfx$(isa).o}

expect:
  - module: kernel
    defines: [waves]
    absent: ["__oclc_*", "__ocml_*"]
    allow-undefined: []

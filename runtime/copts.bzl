"""Compiler flags of the runtime."""

# The runtime is on every call's path, so it is optimised in every compilation
# mode. Sections let a linker drop what a program does not use. The last two
# flags make Arm compute as x86 does.
RUNTIME_COPTS = [
    "-std=c++17",
    "-O2",
    "-ffunction-sections",
    "-fdata-sections",
    "-ffp-contract=off",
    "-fsigned-char",
]

// What the compiler may call even in freestanding code. They are in assembly,
// which costs a kernel no time to optimise.

#ifdef __aarch64__
asm(R"(
.text
memcpy:
  mov x3, x0; b 2f
1: ldr q0, [x1], 16; str q0, [x3], 16
2: subs x2, x2, 16; b.hs 1b
  adds x2, x2, 16; b.eq 4f
3: ldrb w4, [x1], 1; strb w4, [x3], 1; subs x2, x2, 1; b.ne 3b
4: ret
memset:
  mov x3, x0; dup v0.16b, w1; b 2f
1: str q0, [x3], 16
2: subs x2, x2, 16; b.hs 1b
  adds x2, x2, 16; b.eq 4f
3: strb w1, [x3], 1; subs x2, x2, 1; b.ne 3b
4: ret
)");
#else
asm(R"(
.text
memcpy:
  mov %rdi, %rax; mov %rdx, %rcx; rep movsb; ret
memset:
  mov %rdi, %r8; mov %esi, %eax; mov %rdx, %rcx; rep stosb; mov %r8, %rax; ret
)");
#endif

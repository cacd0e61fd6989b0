// Functions that no compiler would write. Those named shape_* are called; the others are only examined.
#define FUNC(name) .globl name; .type name, %function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define LABEL(name) .globl name; name:

	.text
#if defined(__x86_64__)

FUNC(shape_locked)
	lock incq counter(%rip)
	lea 1(%rdi), %rax
	ret
END(shape_locked)

// The kernel would skip this exchange.
FUNC(shape_exchange)
	.byte 0x49, 0x90
	mov %rdi, %rax
	ret
END(shape_exchange)

FUNC(shape_inner_loop)
	xor %eax, %eax
1:	add $2, %rax
	dec %rdi
	jns 1b
	ret
END(shape_inner_loop)

FUNC(shape_table_loop)
	lea 3f(%rip), %rdx
1:	xor %eax, %eax
	dec %rdi
	sets %al
	nop
	movslq (%rdx,%rax,4), %rax
	add %rdx, %rax
	notrack jmp *%rax
2:	mov %rdi, %rax
	ret
END(shape_table_loop)
	.section .rodata
3:	.long 1b - 3b, 2b - 3b
	.text

FUNC(shape_entered)
	mov $1, %eax
.Lshared:
	add %rdi, %rax
	nop
	jmp finish
END(shape_entered)

FUNC(shape_enters)
	mov $2, %eax
	jmp .Lshared
END(shape_enters)

// Each of the sixteen conditions is a tail call for some arguments.
.irp cc, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
FUNC(shape_if_\cc)
	mov %rdi, %rax
	shl $60, %rdi
	movabs $0x5000000000000003, %rcx
	cmp $5, %rax
	cmove %rcx, %rdi
	sub %rax, %rdi
	add %rax, %rdi
	cmp %rcx, %rdi
	j\cc finish
	ret
END(shape_if_\cc)
.endr

FUNC(shape_falls)
	mov %rdi, %rax
	cmp $3, %rdi
	jb finish
END(shape_falls)
FUNC(finish)
	inc %rax
	ret
END(finish)

FUNC(shape_pushes)
	endbr64
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	mov %rdi, 8(%rsp)
	push %rbx
	.cfi_adjust_cfa_offset 8
	mov 16(%rsp), %rax
	add $32, %rsp
	.cfi_adjust_cfa_offset -32
	ret
END(shape_pushes)

FUNC(vector_first)
	vmovd %esi, %xmm0
	vpbroadcastb %esi, %ymm16
	mov %rdi, %rax
	vzeroupper
	ret
END(vector_first)

FUNC(clobbers)
	mov $1, %dh
	nop
	ret
END(clobbers)

FUNC(stores)
	mov %rsi, (%rdi)
	nop
	ret
END(stores)

FUNC(loop_first)
	dec %rdi
	jnz loop_first
	ret
END(loop_first)

FUNC(unsafe_loop)
	vzeroupper
1:	dec %rdi
	jnz 1b
	ret
END(unsafe_loop)

FUNC(unknown_inside)
	xor %eax, %eax
	.byte 0x06
	nop
	ret
END(unknown_inside)

FUNC(holds_data)
	xor %eax, %eax
	ret
	.byte 0xc3, 0xc3
END(holds_data)

FUNC(refused)
	nop
	syscall
	rep stosb
	pushf
	int $0x80
	mov %eax, %ss
	cs nopw (%rax)
	vprotd $1, %xmm0, %xmm1
	ud2
END(refused)

FUNC(switches_stack)
	mov %rsp, (%rdi)
	mov (%rsi), %rsp
	ret
END(switches_stack)

FUNC(restartable)
	nop
1:	mov %rdi, (%rsi)
2:	ret
END(restartable)
	.section __rseq_cs, "aw"
	.quad 0, 1b, 2b - 1b, 2b

	.data
counter: .quad 0
LABEL(assembly_shapes)
	.quad shape_locked, shape_exchange, shape_inner_loop, shape_table_loop, shape_entered, shape_enters, shape_falls, shape_pushes
.irp cc, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
	.quad shape_if_\cc
.endr
	.quad 0

#elif defined(__aarch64__)

FUNC(shape_literal)
	ldr w1, 1f
	add x0, x0, x1
	ret
1:	.word 0xd65f03c0 // the same bits as ret
END(shape_literal)

FUNC(shape_exclusive)
	adrp x1, counter
	add x1, x1, :lo12:counter
1:	ldxr x2, [x1]
	add x2, x2, x0
	stxr w3, x2, [x1]
	cbnz w3, 1b
	mov x0, x2
	ret
END(shape_exclusive)

FUNC(shape_signed)
	hint 34 // bti c
	hint 25 // paciasp
	stp x29, x30, [sp, -32]!
	.cfi_adjust_cfa_offset 32
	bl finish
	ldp x29, x30, [sp], 32
	.cfi_adjust_cfa_offset -32
	hint 29 // autiasp
	ret
END(shape_signed)

FUNC(shape_entered)
	mov x1, 1
.Lshared:
	add x0, x0, x1
	b finish
END(shape_entered)

FUNC(shape_enters)
	mov x1, 2
	b .Lshared
END(shape_enters)

.irp cc, eq, ne, cs, cc, mi, pl, vs, vc, hi, ls, ge, lt, gt, le
FUNC(shape_if_\cc)
	lsl x1, x0, 60
	mov x2, 0x5000000000000000
	cmp x1, x2
	b.\cc finish
	ret
END(shape_if_\cc)
.endr

FUNC(shape_bit)
	tbz x0, 2, finish
	tbnz x0, 0, finish
	ret
END(shape_bit)

FUNC(finish)
	add x0, x0, 1
	ret
END(finish)

// As a linker leaves it after working round erratum 843419.
FUNC(shape_veneer)
	str x0, [sp, -16]!
	.cfi_adjust_cfa_offset 16
	b veneer
1:	add sp, sp, 16
	.cfi_adjust_cfa_offset -16
	ret
END(shape_veneer)
	.type veneer, %function
veneer:	ldr x0, [sp]
	b 1b
	.size veneer, 8

FUNC(authenticates)
	hint 25
	stp x29, x30, [sp, -16]!
	bl finish
	ldp x29, x30, [sp], 16
	.inst 0xd65f0bff // retaa
END(authenticates)

FUNC(refused)
	nop
	svc 0
	yield
	msr tpidr_el0, x0
	ldr q0, refused
	brk 0
END(refused)

	.data
	.balign 8
counter: .quad 0
LABEL(assembly_shapes)
	.quad shape_literal, shape_exclusive, shape_signed, shape_entered, shape_enters, shape_bit, shape_veneer
.irp cc, eq, ne, cs, cc, mi, pl, vs, vc, hi, ls, ge, lt, gt, le
	.quad shape_if_\cc
.endr
	.quad 0

#else

	.data
LABEL(assembly_shapes)
	.long 0

#endif
	.section .note.GNU-stack, "", %progbits

// One function for each way in which a site becomes probes. Offsets matter: the tests name them.
#define FUNCTION(name) .globl name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
	.text
FUNCTION(empty)
	ret
END(empty)
FUNCTION(plain)
	mov %rdi, %rax
	ret
END(plain)
FUNCTION(framed)
	endbr64
	push %rbx
	.cfi_def_cfa_offset 16
	call plain
	pop %rbx
	.cfi_def_cfa_offset 8
	ret
END(framed)
FUNCTION(forwards)
	inc %rdi
	{disp8} jmp plain
END(forwards)
FUNCTION(relays)
	inc %rdi
	{disp8} jmp forwards
END(relays)
FUNCTION(dispatches)
	inc %rsi
	jmp *%rdi
END(dispatches)
FUNCTION(spins)
	dec %rdi
	jg spins
	ret
END(spins)
FUNCTION(spins_blindly)
	nop
	loop spins_blindly
	ret
END(spins_blindly)
FUNCTION(stops)
	xor %eax, %eax
	ud2
END(stops)
FUNCTION(main)
	xor %eax, %eax
	ret
END(main)
	.section .note.GNU-stack, "", @progbits

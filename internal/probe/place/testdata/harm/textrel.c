// Built without -fPIC, each function here holds an address that the loader must fill in.
static long counter = 41;
long shared = 1;

long *local(void) { return &counter; }
long *global(void) { return &shared; }

// This relocation starts in one instruction and covers the next three.
asm(".globl straddled\n.type straddled, @function\nstraddled:\n"
    ".byte 0xb8\n.quad counter\nnop\nnop\nnop\nnop\nret\n.size straddled, .-straddled");

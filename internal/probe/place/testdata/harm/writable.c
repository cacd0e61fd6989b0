asm(".section .patchable, \"awx\", @progbits\n.globl patchable\n.type patchable, @function\n"
    "patchable: ret\n.size patchable, .-patchable\n.text");

int main(void) {}

// Exits that the kernel's own text cannot describe exactly.
#define FUNCTION(name, body) ".globl " #name "\n.type " #name ",@function\n" #name ":\n" body "\n.size " #name ",.-" #name "\n"

__asm__(".text\n"
        FUNCTION(shared, "mov %edi,%eax\n mov %eax,%ecx\n 1: test %eax,%eax\n je 2f\n ret\n 2: inc %eax\n ret")
        FUNCTION(intruder, "mov %esi,%eax\n jmp 1b")
        FUNCTION(dispatch, "lea 3f(%rip),%rax\n test %rdi,%rdi\n cmovne %rdi,%rax\n jmp *%rax\n 3: ret")
        FUNCTION(alone, "mov %edi,%eax\n ret"));

int main(void) { return 0; }

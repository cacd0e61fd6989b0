// No kernel can probe the second instruction of fn_locked, which starts four bytes in.
static int counter;

__attribute__((noipa)) void fn_first(void) { counter++; }
__attribute__((noipa)) void fn_last(void) { counter--; }
void fn_locked(int *);
#ifdef __aarch64__
#define BODY "nop\nyield"
#else
#define BODY ".byte 0x0f, 0x1f, 0x40, 0\nlock incl (%rdi)"
#endif
__asm__(".text\n.globl fn_locked\n.type fn_locked,%function\nfn_locked: " BODY "\nret\n.size fn_locked,.-fn_locked");

int main(void) {
	fn_first();
	for (int i = 0; i < 2; i++) fn_locked(&counter);
	for (int i = 0; i < 3; i++) fn_last();
	return counter;
}

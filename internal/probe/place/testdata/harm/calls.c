// The first instruction of wrapper that the kernel emulates is a call, and so is the whole of its line.
__attribute__((noipa)) void callee(void) {}

__attribute__((noipa)) int wrapper(void) {
	callee();
	callee();
	return 1;
}

int main(void) { return wrapper(); }

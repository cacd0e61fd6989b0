// A program as clang and libbpf make them: with BTF, a frozen map, and a name that the kernel cuts short.
static const volatile long limit = 7;
long seen = 1;

__attribute__((section("raw_tp/sys_enter"))) int a_name_longer_than_fifteen(long *args) {
	if (args[1] > limit) __sync_fetch_and_add(&seen, 1);
	return 0;
}

char terms[] __attribute__((section("license"))) = "GPL";

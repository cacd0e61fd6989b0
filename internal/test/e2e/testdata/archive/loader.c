// Maps the libraries of a zip archive straight from it, as Android's loader does, and prints each call that it makes.
// With a second argument it waits for SIGUSR1 before the calls.
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct __attribute__((packed)) local_header {
	uint32_t magic;
	uint16_t version, flags, method, time, date;
	uint32_t crc, stored, size;
	uint16_t name, extra;
};

typedef int (*entry)(int);

static entry load(int fd, off_t start) {
	const long page = sysconf(_SC_PAGESIZE);
	Elf64_Ehdr file;
	Elf64_Phdr s;
	char *base = mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pread(fd, &file, sizeof file, start) != sizeof file) exit(2);
	for (int i = 0; i < file.e_phnum; i++) {
		if (pread(fd, &s, sizeof s, start + file.e_phoff + i * sizeof s) != sizeof s) exit(2);
		if (s.p_type != PT_LOAD) continue;
		long slack = s.p_vaddr % page;
		int access = PROT_READ | (s.p_flags & PF_W ? PROT_WRITE : 0) | (s.p_flags & PF_X ? PROT_EXEC : 0);
		if (mmap(base + s.p_vaddr - slack, s.p_filesz + slack, access, MAP_PRIVATE | MAP_FIXED, fd,
			 start + s.p_offset - slack) == MAP_FAILED) exit(3);
	}
	return (entry)(base + file.e_entry);
}

int main(int argc, char **argv) {
	const char *names[] = {"one", "two"};
	entry entries[2];
	int fd = open(argv[1], O_RDONLY), received;
	off_t at = 0;
	for (int i = 0; i < 2; i++) {
		struct local_header member;
		if (pread(fd, &member, sizeof member, at) != sizeof member) exit(2);
		at += sizeof member + member.name + member.extra;
		entries[i] = load(fd, at);
		at += member.stored;
	}
	if (argc > 2) {
		sigset_t awaited;
		sigemptyset(&awaited);
		sigaddset(&awaited, SIGUSR1);
		sigprocmask(SIG_BLOCK, &awaited, 0);
		fputs("loaded\n", stderr);
		sigwait(&awaited, &received);
	}
	for (int n = 1; n <= 6; n++)
		printf("{\"func\":\"leaf_%s\",\"args\":{\"n\":%d},\"ret\":%d}\n", names[n % 2], n, entries[n % 2](n));
}

#!/bin/sh
# Prints a C program with $1 functions, of which main calls fn_N 1 + N%3 times. On x86-64, fn_odd cannot be probed.
awk -v count="$1" 'BEGIN {
	print "#ifdef __x86_64__\n__asm__(\".text\\n.globl fn_odd\\n.type fn_odd,@function\\nfn_odd: int3\\nint3\\n.size fn_odd,2\");"
	print "#endif"
	for (i = 0; i < count; i++)
		printf "void fn_%d(void); __asm__(\".text\\n.p2align 2\\n.globl fn_%d\\n.type fn_%d,@function\\nfn_%d: nop\\nret\\n.size fn_%d,.-fn_%d\");\n", i, i, i, i, i, i
	print "static void (*const all[])(void) = {"
	for (i = 0; i < count; i++) printf "fn_%d,\n", i
	printf "};\nint main(void) { for (int i = 0; i < %d; i++) for (int n = 0; n <= i %% 3; n++) all[i](); return 0; }\n", count
}'

package main

// #include <unistd.h>
// __attribute__((noinline)) void waits_in_c(void) { for (int n = write(1, "ready\n", 6); n;) pause(); }
import "C"

func init() { inC = func() { C.waits_in_c() } }

#include <signal.h>

int set_stack(stack_t *stack) { return sigaltstack(stack, 0); }

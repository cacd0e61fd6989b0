// The library that the programs of a family share.
static volatile long ticks;

void tick(void) { ticks++; }

// One call of step is real, and three are inlined.
volatile long sink;

static inline __attribute__((always_inline)) void step(long x) { sink = x; }

int main(void) {
  void (*volatile real)(long) = step;
  real(0);
  for (int i = 0; i < 3; i++) step(i);
}

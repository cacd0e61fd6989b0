// Constructor variants are aliases, and the two getters can be folded. Tally and one overload of add are inlined.
#define KEPT __attribute__((noinline))
volatile int sink;

struct Box {
  int value;
  KEPT Box(int);
  KEPT int width() const;
  KEPT int height() const;
};
Box::Box(int n) : value(n + sink) {}
int Box::width() const { return value * 3; }
int Box::height() const { return value * 3; }

struct Tally {
  Tally(int);
};
Tally::Tally(int n) { sink = sink ^ n; }

int add(int n) { return sink = sink + n; }
KEPT int add(long n) { return sink = sink - n * 9; }

#define LONE(n) KEPT int lone##n() { return sink + n + 100; }
LONE(1) LONE(2) LONE(3) LONE(4) LONE(5) LONE(6) LONE(7) LONE(8) LONE(9)

int main(int argc, char **) {
  Tally tally(argc);
  return Box(argc).width() + add(argc) + add(long(argc)) == -1;
}

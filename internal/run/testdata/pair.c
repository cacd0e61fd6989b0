__attribute__((noipa)) int first(int n) { return n + 1; }
__attribute__((noipa)) int second(int n) { return n * 3; }

int main(int argc, char **argv) { return first(argc) + second(argc); }

// Calls one method ten times through each of its class's bases, and ten times directly.
// GCC copies so short a method into the thunks that adjust "this"; the long one they jump to.
struct First { virtual ~First() {} long a = 1; };
struct Second { virtual int brief(int) = 0; virtual int lengthy(int) = 0; long b = 2; };
struct Shared { virtual int brief(int) = 0; virtual int lengthy(int) = 0; long c = 3; };
struct Both : First, Second, virtual Shared { int brief(int) override; int lengthy(int) override; };

int Both::brief(int x) { return x + a; }
__attribute__((noinline)) int Both::lengthy(int x) { return x * b; }

template <class T> __attribute__((noipa, optimize("no-devirtualize"))) int call(T *object, int x) {
	return object->brief(x) + object->lengthy(x);
}

int main() {
	Both both;
	int sum = 0;
	for (int i = 0; i < 10; i++) sum += call<Both>(&both, i) + call<Second>(&both, i) + call<Shared>(&both, i);
	return sum == 0;
}

#include <stdexcept>
#include <string>

#define KEEP __attribute__((noinline, used))

volatile int sink;

namespace shop {
KEEP int price(int n) { return sink += n; }
KEEP int price(double n) { return sink -= n; }
KEEP int price(const char *s, unsigned long n) { return sink += s[n]; }
KEEP std::string label() { return "label"; }
template <typename T> KEEP T twice(T n) { sink++; return n + n; }

struct Cart {
	KEEP Cart() { sink += 2; }
	virtual KEEP ~Cart() { sink += 3; }
	KEEP int total() const { return sink; }
	KEEP int operator+(int n) { return sink + n; }
	KEEP int operator*(int n) { return sink * n; }
	KEEP int operator()(int n) { return sink - n; }
	KEEP int operator[](int n) { return sink / n; }
	template <typename T> KEEP int operator<<(T n) { return sink << n; }
};

template <typename T> struct Box {
	KEEP void put(T n) { sink += n; }
};

KEEP int risky(int n) {
	if (n < 0) throw std::runtime_error("negative");
	return sink += n;
}
} // namespace shop

namespace {
KEEP void unnamed() { sink += 5; }
}

int main() {
	shop::price(1), shop::price(1.0), shop::price(2.0), shop::price("a", 0);
	shop::twice(1), shop::twice(1L), shop::label(), shop::risky(1), unnamed();
	shop::Box<int>().put(1), shop::Box<char>().put(1);
	shop::Cart cart, *volatile owned = new shop::Cart;
	cart.total(), cart + 1, cart * 1, cart(1), cart[1], cart << 1;
	delete owned;
}

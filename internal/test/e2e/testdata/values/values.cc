// Each fn_ function prints what a tracer should show for its call.
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define SAY(name, ...) (printf("{\"func\":\"%s\",", name), printf(__VA_ARGS__), puts("}"))

namespace shop {
enum class Size : unsigned char { Small, Large = 200 };
struct Empty {};
struct Base { int id = 4; virtual ~Base() = default; };
struct Owner { long handle; ~Owner() { asm volatile(""); } };
struct Point { int x, y; Point(int x, int y) : x(x), y(y) {} };

struct Cart : Base {
	static int count;
	std::string name;
	KEEP int fn_add(const std::string &item, int &total, Size size);
};

int Cart::fn_add(const std::string &item, int &total, Size size) {
	SAY("fn_add", "\"args\":{\"this\":{\"id\":%d,\"name\":\"%s\"},\"item\":\"%s\",\"total\":%d,\"size\":\"%s\"},\"ret\":%d",
		id, name.c_str(), item.c_str(), total, size == Size::Large ? "Large" : "Small", total + 1);
	return ++total;
}

KEEP Point fn_values(std::string copy, std::string_view view, Empty, Owner owner, Point point, long last) {
	SAY("fn_values", "\"args\":{\"copy\":\"%s\",\"view\":\"%.*s\",\"owner\":{\"handle\":%ld},\"point\":{\"x\":%d,\"y\":%d},\"last\":%ld},\"ret\":{\"x\":1,\"y\":2}",
		copy.c_str(), int(view.size()), view.data(), owner.handle, point.x, point.y, last);
	return {1, 2};
}

KEEP std::string fn_hidden(int n, std::unique_ptr<int> p, int after) {
	SAY("fn_hidden", "\"args\":{\"n\":%d,\"after\":%d},\"ret\":\"%s\"", n, after, std::to_string(n + *p).c_str());
	return std::to_string(n + *p);
}
}

int main(int argc, char **) {
	shop::Cart cart;
	cart.name = "a name too long for the small buffer";
	int total = argc;
	cart.fn_add("tea", total, shop::Size::Large);
	shop::fn_values("copy", std::string_view("viewed, not this", 5 + argc), {}, {argc + 76L}, {-argc, 6}, argc + 8);
	shop::fn_hidden(argc, std::make_unique<int>(5), argc + 2);
}

// Waits for a line, and then prints each call of price in the form that the tracer does.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <unistd.h>

namespace shop {

struct Order {
	int ID;
	std::string Item;
};

__attribute__((noipa)) long price(const Order &o, int count) {
	if (count < 0)
		throw std::runtime_error("a negative count"); // a kernel return probe would make this abort
	return (long)o.Item.size() * count - 40;
}

}

int main() {
	puts("waiting");
	fflush(stdout);
	getchar();
	int i = 0;
	for (std::string item : {"tea", "", "bad", "a walnut cake too long to be stored inline"}) {
		shop::Order o{100 + i, item};
		int count = item == "bad" ? -1 : 3 * (i + getpid() % 7);
		printf("traced: %d \"%s\" %d ", o.ID, item.c_str(), count);
		try {
			printf("%ld\n", shop::price(o, count));
		} catch (const std::exception &) {
			puts("failed");
		}
		i++;
	}
}

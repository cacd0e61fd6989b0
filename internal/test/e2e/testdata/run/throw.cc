// Every other call throws through the traced function.
#include <cstdio>
#include <stdexcept>
#include <string>

extern "C" __attribute__((noipa)) long risky(long n) {
	std::string cleanup(100, 'x');
	if (n % 2) throw std::runtime_error(cleanup);
	return n;
}

int main() {
	for (long n = 0; n < 10; n++) {
		try {
			std::printf("%ld", risky(n));
		} catch (const std::exception &) {
			std::printf("!");
		}
	}
	return 3;
}

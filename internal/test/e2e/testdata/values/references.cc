// Each function is called with the same three cases in turn. Its parameter call says which.
#include <memory>
#include <optional>

#define KEEP extern "C" __attribute__((noipa))

using Maybe = std::optional<int>;
using Nested = std::optional<Maybe>;
struct Holder { int id; const int &number; };

KEEP void nested_ref(int call, const Nested &nested) {}
KEEP void nested_ptr(int call, const Nested *to_nested) {}
KEEP void maybe_ref(int call, const Maybe &maybe) {}
KEEP void maybe_ptr(int call, const Maybe *to_maybe) {}
KEEP void numbers(int call, const int &number, const int &one, const char &letter) {}
KEEP void pointer_ref(int call, const int *&pointer) {}
KEEP void owner_ref(int call, const std::unique_ptr<int> &owner) {}
KEEP void owner_ptr(int call, const std::unique_ptr<int> *to_owner) {}
KEEP void holds(int call, const Holder *holder) {}

int main() {
	const Nested nested[] = {std::nullopt, Nested(std::in_place), Maybe(5)};
	const Maybe maybe[] = {std::nullopt, 0, 5};
	const int number[] = {0, 1, 5};
	const int *pointer[] = {nullptr, &number[0], &number[2]};
	const std::unique_ptr<int> owner[] = {nullptr, std::make_unique<int>(0), std::make_unique<int>(5)};
	for (int call = 0; call < 3; call++) {
		nested_ref(call, nested[call]);
		nested_ptr(call, &nested[call]);
		maybe_ref(call, maybe[call]);
		maybe_ptr(call, call == 2 ? nullptr : &maybe[call]);
		numbers(call, number[call], number[1], "abc"[call]);
		pointer_ref(call, pointer[call]);
		owner_ref(call, owner[call]);
		owner_ptr(call, call == 2 ? nullptr : &owner[call]);
		Holder holder{number[call], number[call]};
		holds(call, call == 2 ? nullptr : &holder);
	}
}

// Each fn_ function prints its call as a tracer should show it. pick prints the values of some expressions.
#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

using std::string;

struct Item { int id; long weight; };
struct Closer { int code; void operator()(Item *item) const { delete item; } };
struct Order { string name; std::vector<short> sizes; std::optional<long> limit; };
struct Fragile {
	int n = 1;
	Fragile() = default;
	Fragile(const Fragile &) { throw 1; }
};
using Choice = std::variant<std::monostate, int, string, Item>;

// This is not the standard library's, and is shown as any struct is.
namespace own { template <class T> struct optional { T _M_value; bool _M_engaged; }; }

static string text(long n) { return std::to_string(n); }
static string text(std::string_view s) { return '"' + string(s) + '"'; }
static string text(const Item &item) { return "{id=" + text(item.id) + ", weight=" + text(item.weight) + "}"; }
static string text(const Item *item) { return item ? text(*item) : "nullptr"; }
template <class T> string text(const std::optional<T> &o) { return o ? text(*o) : "nullopt"; }
template <class T> string list(const T &all) {
	string shown;
	for (const auto &one : all) shown += (shown.empty() ? "" : ", ") + text(one);
	return "[" + shown + "]";
}
static void say(const string &line) { puts(line.c_str()); }

KEEP string fn_string(const string &s, string copy, std::string_view view) {
	say("fn_string(s=" + text(s) + ", copy=" + text(copy) + ", view=" + text(view) + ") = " + text(s + "!"));
	return s + "!";
}

KEEP void fn_vector(const std::vector<int> &v, std::vector<Item> items) {
	say("fn_vector(v=" + list(v) + ", items=" + list(items) + ")");
}

KEEP void fn_words(const std::vector<string> &words) { say("fn_words(words=" + list(words) + ")"); }

KEEP void fn_span(std::span<const int> some, std::span<const int, 2> two) {
	say("fn_span(some=" + list(some) + ", two=" + list(two) + ")");
}

KEEP void fn_owners(std::unique_ptr<Item> one, const std::shared_ptr<Item> &many, std::unique_ptr<Item, Closer> &odd) {
	say("fn_owners(one=" + text(one.get()) + ", many=" + text(many.get()) + ", odd=" + text(odd.get()) + ")");
}

KEEP std::optional<int> fn_optional(std::optional<int> n, const std::optional<string> &s, long last) {
	say("fn_optional(n=" + text(n) + ", s=" + text(s) + ", last=" + text(last) + ") = " + text(n));
	return n;
}

KEEP void fn_nested(std::optional<std::optional<int>> o) {
	say("fn_nested(o=" + (o && !*o ? "optional(nullopt)" : text(o)) + ")");
}

KEEP int fn_or(std::optional<int> n) {
	int result = n ? *n + 1 : -1;
	printf(n ? "fn_or(n=%d) = %d\n" : "fn_or(n=nullopt) = -1\n", result - 1, result);
	return result;
}

static string choice(const Choice &c) {
	if (auto n = std::get_if<int>(&c)) return "int(" + text(*n) + ")";
	if (auto s = std::get_if<string>(&c)) return "string(" + text(std::string_view(*s)) + ")";
	return c.index() == 0 ? "monostate" : "Item" + text(std::get<Item>(c));
}

KEEP void fn_variant(const Choice &c, std::variant<int, int> twins) {
	int n = twins.index() == 0 ? std::get<0>(twins) : std::get<1>(twins);
	say("fn_variant(c=" + choice(c) + ", twins=" + text(twins.index()) + "(" + text(n) + "))");
}

KEEP void fn_valueless(const std::variant<int, Fragile> &v) {
	say(v.valueless_by_exception() ? "fn_valueless(v=valueless)" : "fn_valueless(v=int(0))");
}

KEEP void fn_order(const Order *order, const own::optional<int> &other) {
	say("fn_order(order={name=" + text(order->name) + ", sizes=" + list(order->sizes) + ", limit=" + text(order->limit) +
		"}, other={_M_value=" + text(other._M_value) + ", _M_engaged=false})");
}

KEEP void pick(int call, const std::vector<Item> &v, const string &s, const std::shared_ptr<Item> &p,
		const std::optional<Item> &o, const Choice &c, const std::optional<std::unique_ptr<string>> &name) {
	string beyond = "<index out of range>", other = "<holds another variant>";
	say("pick(call=" + text(call) + ", len(v)=" + text(v.size()) + ", v[1].id=" + (v.size() > 1 ? text(v[1].id) : beyond) +
		", len(s)=" + text(s.size()) + ", s[2]=" + (s.size() > 2 ? "'" + s.substr(2, 1) + "'" : beyond) +
		", p->id=" + (p ? text(p->id) : "<null pointer>") + ", o->id=" + (o ? text(o->id) : "<empty optional>") +
		", len(name)=" + (name ? text((*name)->size()) : "<empty optional>") +
		", c.1=" + (c.index() == 1 ? text(std::get<1>(c)) : other) + ")");
}

int main(int argc, char **) {
	string large = "a text too long for the small buffer";
	fn_string("short", large, std::string_view(large).substr(2, 3 + argc));
	fn_string(large, "", "");
	fn_string("twenty-two characters.", "twenty-three characters", "x");

	std::vector<int> numbers{argc, -2, 3, 4};
	numbers.pop_back();
	fn_vector(numbers, {{1, 10}, {2, 20}});
	fn_vector({}, {});
	fn_words({"one", large});
	fn_span(numbers, std::span(numbers).subspan<1, 2>());

	auto shared = std::make_shared<Item>(Item{8, 80});
	std::unique_ptr<Item, Closer> odd(new Item{9, 90}, Closer{5}), none;
	fn_owners(std::make_unique<Item>(Item{7, 70}), shared, odd);
	fn_owners(nullptr, nullptr, none);

	std::optional<int> n = 4 + argc;
	std::optional<string> s = "held";
	fn_optional(n, s, 6);
	fn_or(n);
	n.reset();
	s.reset();
	fn_optional(n, s, -6);
	fn_or(n);

	std::optional<std::optional<int>> nested;
	fn_nested(nested);
	nested.emplace();
	fn_nested(nested);
	nested->emplace(argc);
	fn_nested(nested);

	for (Choice c : {Choice(), Choice(-3), Choice(large), Choice(Item{4, 40})}) fn_variant(c, std::variant<int, int>(std::in_place_index<1>, 5));
	fn_variant(1, std::variant<int, int>(std::in_place_index<0>, -argc));
	std::variant<int, Fragile> broken;
	fn_valueless(broken);
	try { broken.emplace<1>(Fragile()); } catch (int) { fn_valueless(broken); }

	Order order{"tea", {1, 2}, 30};
	fn_order(&order, {3, false});

	std::optional<Item> item = Item{6, 60};
	pick(1, {{1, 10}, {2, 20}}, "short", shared, item, 12, std::make_unique<string>("tea"));
	item.reset();
	pick(2, {{1, 10}}, large, nullptr, item, Item{12, 0}, std::make_unique<string>(large));
	pick(3, {}, "", shared, item, large, std::nullopt);
}

// Uses streams, containers, virtual calls and exceptions.
#include <iostream>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <vector>

struct Shape {
	virtual ~Shape() = default;
	virtual double area() const = 0;
};
struct Square : Shape {
	double side;
	explicit Square(double side) : side(side) {}
	double area() const override {
		if (side > 3)
			throw std::range_error("too large: " + std::to_string(side));
		return side * side;
	}
};

int main() {
	std::vector<std::unique_ptr<Shape>> shapes;
	std::istringstream sides("2.5 4 1 3 9");
	for (double side; sides >> side;)
		shapes.push_back(std::make_unique<Square>(side));
	std::map<std::string, int> outcomes;
	for (auto &shape : shapes) {
		try {
			std::ostringstream text;
			text << dynamic_cast<Square &>(*shape).side << " gives " << shape->area();
			outcomes[text.str()]++;
		} catch (const std::exception &e) {
			outcomes[e.what()]++;
		}
	}
	for (auto &[text, count] : outcomes)
		std::cout << text << ": " << count << std::endl;
	return 4;
}

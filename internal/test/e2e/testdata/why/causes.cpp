// Makes calls of a method that are slow for a mutex, a condition variable and a thread that has yet to end.
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <future>
#include <mutex>
#include <string>
#include <thread>

namespace shop {

constexpr std::chrono::milliseconds planted{60};

// The process's state is that of its first thread, which serves.
bool serverIsBlocked() {
	std::string pid, name, state;
	std::ifstream("/proc/self/stat") >> pid >> name >> state;
	return state == "S";
}

class Till {
public:
	[[gnu::noinline, gnu::noclone]] int serve(int customer) {
		if (customer == 1) {
			std::lock_guard<std::mutex> hold(drawer);
		} else if (customer == 2) {
			std::unique_lock<std::mutex> hold(drawer);
			restocked.wait(hold, [this] { return stocked; });
		} else if (customer == 3) {
			clerk.join();
		}
		return ++served;
	}

	[[gnu::noinline, gnu::noclone]] void audit(std::promise<void> &begun) {
		{
			std::lock_guard<std::mutex> hold(drawer);
			begun.set_value();
			pause(1);
		}
		pause(2);
		{
			std::lock_guard<std::mutex> hold(drawer);
			stocked = true;
		}
		restocked.notify_one();
		pause(3);
	}

	std::thread clerk;

private:
	// Returns when a customer has been blocked for the planted time.
	void pause(int customer) {
		while (served < customer || !serverIsBlocked()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
		std::this_thread::sleep_for(planted);
	}

	std::mutex drawer;
	std::condition_variable restocked;
	bool stocked = false;
	std::atomic<int> served{0};
};

} // namespace shop

int main() {
	shop::Till till;
	std::promise<void> begun;
	till.clerk = std::thread([&] { till.audit(begun); });
	begun.get_future().wait();
	for (int customer = 0; customer <= 3; customer++) till.serve(customer);
}

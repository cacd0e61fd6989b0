// Serves the customers whose numbers are on the command line, each in a new thread and slow for a cause of its own.
// For each it prints the CPU time that the thread's clock gives the call.
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <fstream>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

#define KEPT [[gnu::noinline, gnu::noclone]]

namespace shop {

using namespace std::chrono_literals;

constexpr auto planted = 60ms;

enum Customer { Quick, Lock, Condition, Join, Sleep, Pipe, Busy, Rival };

std::chrono::nanoseconds cpuTime() {
	timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return 1s * now.tv_sec + 1ns * now.tv_nsec;
}

// An emulator's stall is on the thread's clock, but is no work.
KEPT void crunch() {
	for (auto last = cpuTime(), done = 0ns; done < planted;) {
		for (volatile int i = 0; i < 100000; i = i + 1) continue;
		auto step = cpuTime() - last;
		last += step;
		done += std::min<std::chrono::nanoseconds>(step, 500us);
	}
}

class Till {
public:
	KEPT int serve(int customer) {
		server = gettid();
		if (customer == Lock) {
			std::lock_guard<std::mutex> hold(drawer);
		} else if (customer == Condition) {
			std::unique_lock<std::mutex> hold(drawer);
			restocked.wait(hold, [this] { return stocked; });
		} else if (customer == Join) {
			clerk.join();
		} else if (customer == Sleep) {
			std::this_thread::sleep_for(planted);
		} else if (customer == Pipe) {
			char note;
			if (read(hatch[0], &note, 1) != 1) abort();
		} else if (customer != Quick) {
			crunch();
		}
		served = true;
		return customer;
	}

	KEPT void holdUp(int customer) {
		pthread_setname_np(pthread_self(), "clerk");
		std::unique_lock<std::mutex> hold(drawer, std::defer_lock);
		if (customer == Lock) hold.lock();
		begun = true;
		while (customer == Rival && !served) continue;
		if (customer == Lock || customer == Condition || customer == Join || customer == Pipe) letItWait();
		if (customer == Condition) {
			hold.lock();
			stocked = true;
			hold.unlock();
			restocked.notify_one();
		}
		if (customer == Pipe && write(hatch[1], "x", 1) != 1) abort();
		if (customer == Lock) hold.unlock();
		asm volatile(""); // no tail call
	}

	void visit(int customer) {
		if (pipe(hatch)) abort();
		if (customer == Rival) { // the clerk inherits this
			cpu_set_t one;
			CPU_ZERO(&one);
			CPU_SET(sched_getcpu(), &one);
			sched_setaffinity(0, sizeof one, &one);
		}
		clerk = std::thread(&Till::holdUp, this, customer);
		while (!begun) std::this_thread::sleep_for(1ms);
		std::thread([&] {
			auto before = cpuTime();
			serve(customer);
			std::cout << "clock " << customer << ' ' << (cpuTime() - before).count() << std::endl;
		}).join();
		if (clerk.joinable()) clerk.join();
	}

private:
	// Returns when the server has been blocked for the planted time. The file has a number once it has left its CPU.
	void letItWait() {
		for (char first = 0; !isdigit(first); std::this_thread::sleep_for(1ms))
			std::ifstream("/proc/self/task/" + std::to_string(server) + "/syscall") >> first;
		std::this_thread::sleep_for(planted);
	}

	std::thread clerk;
	std::mutex drawer;
	std::condition_variable restocked;
	bool stocked = false;
	int hatch[2];
	std::atomic<int> server{0};
	std::atomic<bool> begun{false}, served{false};
};

} // namespace shop

int main(int argc, char **argv) {
	for (int i = 1; i < argc; i++) shop::Till().visit(std::stoi(argv[i]));
}

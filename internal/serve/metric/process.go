package metric

import "github.com/prometheus/procfs"

// Process is the [Collector] of the usual process_ metrics, about this process.
type Process struct{}

// Collect leaves out what /proc does not tell, so that the other metrics are still served.
func (Process) Collect() ([]Sample, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, nil
	}
	var samples []Sample
	add := func(kind Kind, name string, value float64, help string) {
		samples = append(samples, NewFamily(kind, "process_"+name, help).Value(value))
	}
	if stat, err := self.Stat(); err == nil {
		add(Counter, "cpu_seconds_total", stat.CPUTime(), "Total user and system CPU time spent in seconds.")
		add(Gauge, "virtual_memory_bytes", float64(stat.VirtualMemory()), "Virtual memory size in bytes.")
		add(Gauge, "resident_memory_bytes", float64(stat.ResidentMemory()), "Resident memory size in bytes.")
		if started, err := stat.StartTime(); err == nil {
			add(Gauge, "start_time_seconds", started, "Start time of the process since unix epoch in seconds.")
		}
	}
	if open, err := self.FileDescriptorsLen(); err == nil {
		add(Gauge, "open_fds", float64(open), "Number of open file descriptors.")
	}
	if limits, err := self.Limits(); err == nil {
		add(Gauge, "max_fds", float64(limits.OpenFiles), "Maximum number of open file descriptors.")
		add(Gauge, "virtual_memory_max_bytes", float64(limits.AddressSpace), "Maximum amount of virtual memory available in bytes.")
	}
	if network, err := self.Netstat(); err == nil {
		add(Counter, "network_receive_bytes_total", orZero(network.InOctets), "Number of bytes received by the process over the network.")
		add(Counter, "network_transmit_bytes_total", orZero(network.OutOctets), "Number of bytes sent by the process over the network.")
	}
	return samples, nil
}

func orZero(value *float64) float64 {
	if value == nil {
		return 0
	}
	return *value
}

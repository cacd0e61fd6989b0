package cmd

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/internal/linux/kernelclock"
	"github.com/uprobe/uprobe/internal/output/bpfview"
	"github.com/uprobe/uprobe/internal/output/envelope"
	"github.com/uprobe/uprobe/tracefs"
)

func newXDP() *cobra.Command {
	var flags monitorFlags
	var device string
	c := &cobra.Command{
		Use:   "xdp",
		Short: "Show XDP redirects, exceptions and drops",
		Long: "Count the hits of the kernel's XDP tracepoints, and print their rates by CPU.\n" +
			"Packets that a program simply passes or drops hit no tracepoint.",
		GroupID: groupBPF,
		Args:    usageArgs(cobra.NoArgs),
		Example: `  uprobe xdp
  uprobe xdp --dev eth0 -i 5s
  uprobe xdp -d 10s -i 0 --json`,
		RunE: func(c *cobra.Command, _ []string) error {
			var options ebpfx.XDPOptions
			if c.Flags().Changed("dev") {
				var err error
				if options.Ifindex, err = interfaceIndex(device); err != nil {
					return err
				}
			}
			monitor, err := startXDP(c, options)
			if err != nil {
				return err
			}
			defer monitor.Close()
			doing := "Counting XDP events"
			if options.Ifindex != 0 {
				notice(c, "Raw tracepoints name no interface, so --dev uses ordinary tracepoint programs. "+
					"The cpumap events name none either, and are left out.")
				doing += " of packets from " + device
			}
			return reportXDP(c, &flags, monitor, doing, options.Ifindex == 0)
		},
	}
	flags.bind(c, time.Second)
	c.Flags().StringVar(&device, "dev", "", "count only packets that arrived on `IFACE`")
	return c
}

func interfaceIndex(name string) (int, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return 0, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	const mostNamed = 20
	var names []string
	for _, each := range interfaces {
		if each.Name == name {
			return each.Index, nil
		}
		names = append(names, each.Name)
	}
	if len(names) > mostNamed {
		names = append(names[:mostNamed], "...")
	}
	return 0, fmt.Errorf("there is no interface %q; this network namespace has %s", name, strings.Join(names, ", "))
}

// startXDP mounts tracefs only if the monitor turns out to need it.
func startXDP(c *cobra.Command, options ebpfx.XDPOptions) (*ebpfx.XDPMonitor, error) {
	monitor, err := ebpfx.MonitorXDP(options)
	if !errors.Is(err, tracefs.ErrNotMounted) {
		return monitor, err
	}
	if _, err := findOrMountTracefs(c, nil); err != nil {
		return nil, fmt.Errorf("the tracepoints' formats are in tracefs, which is not mounted: %w", err)
	}
	return ebpfx.MonitorXDP(options)
}

func reportXDP(c *cobra.Command, flags *monitorFlags, monitor *ebpfx.XDPMonitor, doing string, cpumap bool) error {
	latest := ebpfx.XDPSnapshot{Time: kernelclock.Monotonic()}
	err := flags.run(c, monitorRun{listing: monitor.Listing(), doing: doing, report: func(out *output) error {
		now, err := monitor.Snapshot()
		if err != nil {
			return err
		}
		rows := bpfview.XDPRows(latest, now, cpumap)
		latest = now
		if out.json {
			return envelope.WriteLines(out, rows...)
		}
		return bpfview.WriteXDP(out, rows)
	}})
	if err != nil {
		return err
	}
	for _, line := range bpfview.XDPSummary(latest) {
		notice(c, "%s", line)
	}
	return nil
}

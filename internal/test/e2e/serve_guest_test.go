package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/ebpfx/asm"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const serviceFile = "../../../packaging/uprobe.service"

func TestGuestServeSchedAndXDP(t *testing.T) {
	testkit.AnyArch(t)
	testkit.NeedGuest(t)
	s := startServe(t, "--sched", "--xdp")
	pair := newVethPair(t, "sv")
	attachXDP(t, pair[1], asm.Program{asm.Mov(asm.R0, 0)})
	sendFrames(t, pair[0], xdpFrames)
	s.await("uprobe_xdp_dropped_packets_total event=exception", xdpFrames)
	s.await("uprobe_xdp_exceptions_total action=XDP_ABORTED", xdpFrames)

	t.Run("while the cgroups exist", func(t *testing.T) {
		tasks := map[string]*testkit.Process{"/hog": startSchedTask(t, "/hog", 0, "spin"), `/odd\\xff`: startSchedTask(t, "/odd\xff", 0, "spin")}
		for _, p := range tasks {
			p.Signal(syscall.SIGCONT)
		}
		eventually(t, "each has waited behind the other", func() bool {
			page := s.scrape()
			return sumSeries(page, "uprobe_sched_waited_behind_seconds_total behind=other cgroup=/hog") > 0.2 &&
				sumSeries(page, `uprobe_sched_caused_wait_seconds_total cgroup=/odd\\xff`) > 0.2
		})
		wantDocumented(t, s.scrape(), "uprobe_sched_", "uprobe_xdp_")
		for _, p := range tasks {
			p.Signal(syscall.SIGKILL)
			p.Wait()
		}
	})
	if page := s.scrape(); strings.Contains(page, "/hog") || strings.Contains(page, "/odd") {
		t.Error("removed cgroups still have series:\n", page)
	}
	s.Signal(syscall.SIGTERM)
	s.Wait().OK(t)
}

func TestServiceFileIsValid(t *testing.T) {
	unit := filepath.Join(t.TempDir(), "uprobe.service")
	bpfOK(t, os.WriteFile(unit, []byte(strings.ReplaceAll(readText(t, serviceFile), "/usr/bin/uprobe", testkit.Binary(t))), 0o644))
	result := testkit.Run(t, exec.Command(testkit.NeedTool(t, "systemd-analyze"), "verify", "--man=no", unit)).OK(t)
	if strings.Contains(result.Stderr, "uprobe.service") { // an unknown setting is only a warning
		t.Error(result)
	}
}

// startSystemd boots systemd in namespaces of its own, with the shipped unit, a drop-in and little else.
func startSystemd(t *testing.T, dropIn string) *testkit.Process {
	const units = "/opt/units" // TMPDIR is under /run, which systemd needs afresh
	bpfOK(t, os.MkdirAll(units+"/uprobe.service.d", 0o755))
	for name, content := range map[string]string{
		"uprobe.service":              readText(t, serviceFile),
		"uprobe.service.d/extra.conf": dropIn,
		"uprobe.service.d/log.conf":   "[Service]\nStandardOutput=append:/var/log/uprobe\nRestartSec=1h\n",
		"sysinit.target":              "[Unit]\nDefaultDependencies=no\n",
	} {
		bpfOK(t, os.WriteFile(filepath.Join(units, name), []byte(content), 0o644))
	}
	bpfOK(t, os.WriteFile("/var/log/uprobe", nil, 0o644))
	newSchedCgroup(t, "/systemd")
	cmd := exec.Command("sh", "-ec", `echo $$ >/sys/fs/cgroup/systemd/cgroup.procs
		exec unshare --pid --fork --kill-child --mount-proc --cgroup sh -ec '
			umount /sys/fs/cgroup; mount -t cgroup2 cgroup /sys/fs/cgroup; mount -t tmpfs run /run; mount --bind /var/log/uprobe /dev/console
			exec /lib/systemd/systemd --unit=uprobe.service --log-target=console'`)
	cmd.Env = append(os.Environ(), "container=other", "SYSTEMD_UNIT_PATH="+units, "SYSTEMD_GENERATOR_PATH="+units+"/none")
	p := testkit.StartCommand(t, cmd)
	t.Cleanup(func() {
		_ = syscall.Kill(p.Pid, syscall.SIGKILL)
		eventually(t, "systemd's cgroups are gone", func() bool {
			return exec.Command("find", schedCgroupRoot+"/systemd", "-mindepth", "1", "-type", "d", "-delete").Run() == nil
		})
		if t.Failed() {
			t.Log(p.Stdout(), p.Stderr(), readText(t, "/var/log/uprobe"))
		}
	})
	return p
}

func TestGuestServeUnderSystemd(t *testing.T) {
	testkit.NeedGuest(t)
	testkit.OnKernels(t, "6.1", "nobtf")
	testkit.NeedFile(t, "/lib/systemd/systemd")
	const program = "/opt/served/program"
	shell(t, `cp "$UPROBE" /usr/bin/uprobe; mkdir -p /etc/uprobe /opt/served; chmod 700 /opt/served; echo "$1:work" >/etc/uprobe/targets`, program).OK(t)
	for _, c := range []struct {
		name, dropIn, capabilities string
		stop                       syscall.Signal
	}{
		{"as shipped", "", "0000000010000002", syscall.SIGKILL},
		{"with sched and xdp", manualBlock(t, "ini"), "000000c010000002", syscall.SIGTERM},
	} {
		t.Run(c.name, func(t *testing.T) {
			replaceFile(t, program, servedFirst.Path(t))
			s := &metricsServer{Process: startSystemd(t, c.dropIn), t: t, url: "http://127.0.0.1:9732/metrics"}
			// Each of these can take long in a busy emulator.
			service := schedCgroupRoot + "/systemd/system.slice/uprobe.service/cgroup.procs"
			eventually(t, "systemd has started the service", func() bool {
				pids, _ := os.ReadFile(service)
				return len(pids) > 0
			})
			eventually(t, "the service is up", func() bool { return strings.Contains(readText(t, "/var/log/uprobe"), "Serving metrics") })
			main, _, _ := strings.Cut(readText(t, service), "\n")
			status := readText(t, "/proc/"+main+"/status")
			wantText(t, status, "CapEff:\t"+c.capabilities, "CapBnd:\t"+c.capabilities, "NoNewPrivs:\t1", "Seccomp:\t2")
			if strings.Contains(status, "Uid:\t0") {
				t.Error("it runs as root")
			}
			runProgram(t, program, "loop", "5")
			shell(t, `cp "$2" "$1"`, program, servedSecond.Path(t)).OK(t)
			s.await("uprobe_reattachments_total", 1)
			runProgram(t, program, "loop", "6")
			page := s.await("uprobe_call_duration_seconds_count", 11)
			if c.dropIn != "" && (sumSeries(page, "uprobe_sched_wait_seconds_count cgroup=/system.slice/uprobe.service") <= 0 || sumSeries(page, "uprobe_xdp_packets_total") < 0) {
				t.Error(page)
			}
			if log := readText(t, "/var/log/uprobe"); strings.Contains(log, "Warning") {
				t.Error(log)
			}
			pid, _ := strconv.Atoi(main)
			bpfOK(t, syscall.Kill(pid, c.stop))
			eventually(t, "nothing is left", func() bool {
				instances, err := os.ReadDir(testkit.Tracefs + "/instances")
				return err == nil && len(instances) == 0 && readTracefs(t, "uprobe_events") == ""
			})
		})
	}
}

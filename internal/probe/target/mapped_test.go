package target

import (
	"os/exec"
	"testing"

	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/model"
)

// oneCgroup is this machine, on which every cgroup has the same processes.
type oneCgroup struct {
	host.Facts
	pids []int
}

func (c oneCgroup) InCgroup(string) []int { return c.pids }

func TestCgroupHasTheOldFileAndItsSuccessor(t *testing.T) {
	path := plain.Copy(t)
	machine := oneCgroup{host.Cautious(), startWaiting(t, exec.Command(path)).Scope.Pids}
	opts := Options{Scope: model.Scope{Cgroup: "/unit"}, Host: machine}
	wantSites(t, resolve(t, opts, "plain", "work"), "entry work")

	rename(t, plain.Copy(t), path)
	sites := resolve(t, opts, "plain", "work").Sites
	if len(sites) != 2 || sites[0].File == sites[1].File {
		t.Errorf("got %+v, want a site in each file", sites)
	}
}

func TestBinaryGlobs(t *testing.T) {
	path := plain.Path(t)
	running, command := startWaiting(t, exec.Command(path)), Options{Scope: model.Scope{Command: []string{path}}}
	for _, opts := range []Options{running, command} {
		wantSites(t, resolve(t, opts, "*", "work", "getenv"), "entry work", "entry getenv")
		wantSites(t, resolve(t, opts, "libc.*:getenv", path[:len(path)-1]+"?:work"), "entry work", "entry getenv")
		wantFailure(t, opts, "there is no nowhere in any of", "*", "nowhere")
		wantFailure(t, opts, "libnone* matches none of the files of", "libnone*", "work")
	}
}

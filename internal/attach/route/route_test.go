package route

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/linux/cgroups"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
)

const traced, child, bystander = 100, 101, 200

// machine is a made-up host, on which the traced process has one child and runs one file.
type machine struct {
	host.Facts
	inNamespace, noPerf bool
	users               []int
	code                string
}

func (m machine) InInitialPIDNamespace() bool     { return !m.inNamespace }
func (m machine) OtherUsers(*os.File, bool) []int { return m.users }
func (m machine) CodeFiles(int) ([]string, error) { return []string{m.code}, nil }
func (machine) Descendants(int) []int             { return []int{child} }
func (machine) IsOurAncestor(int) bool            { return false }
func (machine) Arguments(int) []string            { return []string{"program"} }
func (machine) IDs(int) (procs.IDs, error)        { return procs.IDs{}, nil }

func (m machine) PerfUsable() error {
	if m.noPerf {
		return errors.New("no perf here")
	}
	return nil
}

func (machine) InCgroup(string) []int                     { return []int{traced} }
func (machine) WithThreadNamed(func([]byte) bool) []int   { return []int{traced} }
func (machine) Cgroup(path string) (cgroups.Group, error) { return cgroups.Group{Name: path}, nil }
func (m machine) CgroupUsable(cgroups.Group) error        { return m.PerfUsable() }

func TestChoose(t *testing.T) {
	enterStarters(t)
	program, err := elfsym.Open("quiet")
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	shared := []int{traced, bystander}
	for _, c := range []struct {
		name            string
		scope           model.Scope
		machine         machine
		samples         bool
		want            model.Route
		notice, refusal string
	}{
		{
			name: "those who are named are no bystanders", scope: model.Scope{Pids: shared},
			machine: machine{users: shared}, want: model.RouteInstance,
		},
		{
			name: "a name spares nobody", scope: model.Scope{Comm: "a*"}, machine: machine{users: shared},
			want: model.RouteInstance, notice: "are slowed too",
		},
		{
			name: "a cgroup that has all the users", scope: model.Scope{Cgroup: "/a"},
			machine: machine{users: []int{traced}}, want: model.RoutePerCPU,
		},
		{
			name: "a cgroup without perf", scope: model.Scope{Cgroup: "/a"}, machine: machine{users: shared, noPerf: true},
			want: model.RoutePerCPU, refusal: "--cgroup cannot work here: no perf here",
		},
		{name: "every process", machine: machine{users: shared}, want: model.RouteInstance},
		{name: "a bystander is spared", scope: model.Scope{Pids: []int{traced}}, machine: machine{users: shared}, want: model.RoutePerf},
		{
			name: "or warned of", scope: model.Scope{Pids: []int{traced}}, machine: machine{users: shared, noPerf: true},
			want: model.RouteInstance, notice: "Warning: other processes",
		},
		{
			name: "also if an instance was asked for", scope: model.Scope{Pids: []int{traced}, Route: model.RouteInstance},
			machine: machine{users: shared}, want: model.RouteInstance, notice: "--route is instance",
		},
		{
			name: "a child that is left out is a bystander", scope: model.Scope{Pids: []int{traced}, NoChildren: true},
			machine: machine{users: []int{child}, noPerf: true}, want: model.RouteInstance, notice: "Warning: other processes",
		},
		{
			name: "a set-id program would escape from perf", scope: model.Scope{Command: []string{"./setuid"}},
			machine: machine{users: shared}, want: model.RouteInstance, notice: "set-id",
		},
		{
			name: "perf was asked for all the same", scope: model.Scope{Command: []string{"./setuid"}, Route: model.RoutePerf},
			want: model.RoutePerf,
		},
		{
			name: "perf was asked for in vain", scope: model.Scope{Pids: []int{traced}, Route: model.RoutePerf},
			machine: machine{noPerf: true}, want: model.RouteInstance, refusal: "no perf here",
		},
		{name: "-p in a namespace", scope: model.Scope{Pids: []int{traced}}, machine: machine{inNamespace: true}, want: model.RoutePerf},
		{
			name: "-p in a namespace without perf", scope: model.Scope{Pids: []int{traced}},
			machine: machine{inNamespace: true, noPerf: true}, want: model.RouteInstance, refusal: "-p cannot work",
		},
		{name: "stacks of every process", samples: true, want: model.RoutePerCPU},
		{
			name: "stacks spare a bystander too", scope: model.Scope{Pids: []int{traced}}, samples: true,
			machine: machine{users: shared}, want: model.RoutePerf,
		},
		{
			name: "stacks in a namespace on an old kernel", scope: model.Scope{Pids: []int{traced}}, samples: true,
			machine: machine{inNamespace: true, noPerf: true}, want: model.RoutePerCPU,
		},
		{
			name: "stacks when an instance was asked for", scope: model.Scope{Pids: []int{traced}, Route: model.RouteInstance},
			samples: true, want: model.RoutePerCPU, notice: "An instance cannot copy stacks",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.machine.Facts, c.machine.code = host.Cautious(), "quiet"
			choice := Choose(Request{Scope: c.scope, Files: []*elfsym.File{program}, Host: c.machine, Samples: c.samples})
			if choice.Route() != c.want {
				t.Errorf("the route is %s, want %s", choice.Route(), c.want)
			}
			wantText(t, "notice", strings.Join(choice.Notices.Lines(), "\n"), c.notice)
			refusal := ""
			if choice.Refusal != nil {
				refusal = choice.Refusal.Error()
			}
			wantText(t, "refusal", refusal, c.refusal)
		})
	}
}

// wantText checks that got holds want, or is empty as want is.
func wantText(t *testing.T, what, got, want string) {
	t.Helper()
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("the %s is %q, want %q", what, got, want)
	}
}

package export

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/calls"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/test/testkit"
	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

type traceEvent struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	Args     json.RawMessage
}

// traceEvents reads the export, and checks that the slices of each track nest.
func (s *script) traceEvents(t *testing.T) []traceEvent {
	t.Helper()
	content, _ := s.export(t, Chrome)
	var file struct{ TraceEvents []traceEvent }
	if err := json.Unmarshal([]byte(content), &file); err != nil {
		t.Fatal(err)
	}
	sorted := slices.DeleteFunc(slices.Clone(file.TraceEvents), func(e traceEvent) bool { return e.Ph != "X" })
	slices.SortFunc(sorted, func(a, b traceEvent) int { return cmp.Or(cmp.Compare(a.Ts, b.Ts), cmp.Compare(b.Dur, a.Dur)) })
	const halfNanosecond = 0.0005
	ends := map[[2]int][]float64{}
	for _, e := range sorted {
		track := [2]int{e.Pid, e.Tid}
		open := ends[track]
		for len(open) > 0 && open[len(open)-1] < e.Ts+halfNanosecond {
			open = open[:len(open)-1]
		}
		if len(open) > 0 && e.Ts+e.Dur > open[len(open)-1]+halfNanosecond {
			t.Fatalf("%v crosses a slice that ends at %v", e, open[len(open)-1])
		}
		ends[track] = append(open, e.Ts+e.Dur)
	}
	return file.TraceEvents
}

func (s *script) traceLines(t *testing.T) string {
	var b strings.Builder
	for _, e := range s.traceEvents(t) {
		fmt.Fprintf(&b, "%s %d/%d %v+%v %s %s\n", e.Ph, e.Pid, e.Tid, e.Ts, e.Dur, e.Name, e.Args)
	}
	return b.String()
}

func TestChromeHasATrackAThread(t *testing.T) {
	wantText(t, nested().traceLines(t), `M 100/101 0+0 thread_name {"name":"app"}
X 100/100 1100+200 ns::inner {"n":2,"return":-20}
X 100/101 1150+400 ns::inner {"n":3,"return":30}
X 100/100 1000+1000 outer {"n":1,"return":10}
X 100/100 3000+0.001 outer (unfinished) {"n":4,"[unfinished]":"events_lost"}
i 0/0 4000+0 lost 7 events {"cpu":1}
i 0/0 4000+0 `+damageNote)
}

func TestChromeMarksHits(t *testing.T) {
	s := &script{table: withStacks(modeltest.Points("f")), names: modeltest.Names{2: "g"}}
	s.addStacked(probe{Time: 1500, Tid: 7, N: 1<<53 + 1, S: `"x"`}, 1, 2)
	wantText(t, s.traceLines(t), `i 7/7 1.5+0 f {"n":"9007199254740993","s":"\"x\"","[stack]":"f <- g <- ... (unchecked walk of frame pointers)"}`)
}

func goroutines() *script {
	s := &script{table: modeltest.Pairs("f")}
	s.table.Probes[0].Goroutine, s.table.Probes[1].Goroutine = "g", "g"
	s.add(probe{Time: 1000, Tid: 101, Goroutine: 0xa0})
	s.add(probe{Time: 2000, Tid: 101, Goroutine: 0xb0})
	s.add(probe{Time: 3000, Tid: 102, Goroutine: 0xa0, Probe: 1})
	s.add(probe{Time: 5000, Tid: 101, Goroutine: 0xb0, Probe: 1})
	return s
}

func TestChromeFollowsGoroutinesAcrossThreads(t *testing.T) {
	wantText(t, goroutines().traceLines(t), `100/4194304 0+0 thread_name {"name":"goroutine 0xa0"}`, "X 100/4194304 1+2 f", "X 100/4194305 2+3 f")
}

// chaos enters and leaves calls in any order, as coroutines, longjmp, filters and losses do.
func chaos(seed uint64, steps int) *script {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &script{table: modeltest.Pairs("a", "b")}
	s.table.Probes[random.IntN(4)].Filter = modeltest.Above(0)
	for i := range steps {
		now := uint64(1e12 + 1237*i)
		if random.IntN(100) == 0 {
			s.records = append(s.records, &model.Record{Time: now, Lost: 1})
			continue
		}
		depth := random.IntN(6)
		s.add(probe{Time: now, Tid: 100 + random.IntN(2), Probe: depth%2*2 + random.IntN(2), SP: uint64(1000 - 64*depth), N: random.Int64N(4)})
	}
	return s
}

func TestChromeNestsWhateverTheThreadDoes(t *testing.T) {
	for seed := range uint64(100) {
		s := chaos(seed, 300)
		finished := 0
		for _, e := range s.traceEvents(t) {
			if e.Ph == "X" && !strings.HasSuffix(e.Name, "(unfinished)") {
				finished++
			}
		}
		if want := strings.Count(s.columns(t, "type"), "call\n"); finished != want {
			t.Fatalf("seed %d: %d slices for %d calls", seed, finished, want)
		}
	}
}

func TestChromeNestsWhenOuterCallsAreForgotten(t *testing.T) {
	const depth = calls.MaxOpen + 10
	s := &script{table: modeltest.Pairs("f")}
	for i := range 2 * depth {
		s.add(probe{Time: uint64(i) * 1e6, Probe: i / depth, SP: uint64(1e6 - min(i, 2*depth-1-i))})
	}
	wantText(t, s.traceLines(t), `"forgotten"`, "f (resumed)")
}

// throughSpeedscope loads a file, presses Ctrl-S once it shows, and takes the file that speedscope would save.
const throughSpeedscope = `new Promise((resolve) => {
	const name = %q;
	speedscope.loadFileFromBase64(name, %q);
	URL.createObjectURL = (blob) => (clearInterval(poll), resolve(blob.text()), "#");
	HTMLAnchorElement.prototype.click = () => {};
	const poll = setInterval(() => document.title.startsWith(name) && dispatchEvent(new KeyboardEvent("keydown", {key: "s", ctrlKey: true})), 50);
})`

// inSpeedscope returns each profile as speedscope understood it: "name: ( frame ( frame ) )".
func (b *browser) inSpeedscope(s *script, format Format) string {
	content, _ := s.export(b.t, format)
	load := fmt.Sprintf(throughSpeedscope, fmt.Sprintf("run%d.", b.id), base64.StdEncoding.EncodeToString([]byte(content)))
	var saved struct {
		Shared   struct{ Frames []struct{ Name string } }
		Profiles []struct {
			Name   string
			Events []struct {
				Type  string
				Frame int
			}
		}
	}
	if err := json.Unmarshal([]byte(b.eval(load)), &saved); err != nil {
		b.t.Fatal(err)
	}
	var out strings.Builder
	for _, profile := range saved.Profiles {
		out.WriteString(profile.Name + ":")
		for _, e := range profile.Events {
			if name, _, _ := strings.Cut(saved.Shared.Frames[e.Frame].Name, " {"); e.Type == "O" {
				out.WriteString(" ( " + name)
			} else {
				out.WriteString(" )")
			}
		}
		out.WriteString("\n")
	}
	return out.String()
}

func TestSpeedscopeLoadsIt(t *testing.T) {
	testkit.NeedFile(t, testenv.CacheDir("speedscope", "index.html")) // .ci/run puts it there
	b := startBrowser(t)
	b.resize(200) // it draws without a GPU
	b.open(testenv.CacheDir("speedscope", "index.html") + "#localProfilePath=" + save(t, "empty.js", ""))
	wantText(t, b.inSpeedscope(nested(), Chrome), "tid 100): ( outer ( ns::inner ) ) ( outer (unfinished) )\n", "tid 101): ( ns::inner )\n")
	wantText(t, b.inSpeedscope(goroutines(), Chrome), "goroutine 0xa0", "goroutine 0xb0")
	wantText(t, b.inSpeedscope(nested(), Folded), ": ( ns::inner ) ( outer ( ns::inner ) )\n")
	// Speedscope warns of slices that do not nest, and a warning fails the test.
	s := chaos(1, 1000)
	content, _ := s.export(t, Chrome)
	if got, want := strings.Count(b.inSpeedscope(s, Chrome), " ( "), strings.Count(content, `"ph":"X"`); got != want {
		t.Errorf("speedscope has %d slices of %d", got, want)
	}
}

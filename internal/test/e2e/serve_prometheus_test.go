package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

const serveManual = "../../../docs/serve.md"

// manualBlock returns the manual's code block in a language.
func manualBlock(t *testing.T, language string) string {
	t.Helper()
	_, block, _ := strings.Cut(readText(t, serveManual), "```"+language+"\n")
	block, _, found := strings.Cut(block, "```")
	if !found {
		t.Fatal("the manual has no block of", language)
	}
	return block
}

// wantDocumented checks that the manual's table has the page's metrics, and that the page has those that its queries use.
func wantDocumented(t *testing.T, page string, prefixes ...string) {
	t.Helper()
	for _, found := range regexp.MustCompile(`# TYPE (uprobe_\w+)`).FindAllStringSubmatch(page, -1) {
		wantText(t, readText(t, serveManual), "`"+found[1]+"`")
	}
	for _, prefix := range prefixes {
		for _, name := range regexp.MustCompile(prefix+`\w+`).FindAllString(manualBlock(t, "promql"), -1) {
			wantText(t, page, "\n"+name+"{")
		}
	}
}

// startPrometheus scrapes one target every second, and returns a function that gives a query's values.
func startPrometheus(t *testing.T, target string) func(query string) ([]string, error) {
	dir := t.TempDir()
	config := fmt.Sprintf("scrape_configs: [{job_name: uprobe, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]\n", target)
	bpfOK(t, os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o644))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	bpfOK(t, err)
	free.Close()
	testkit.StartCommand(t, exec.Command(testkit.NeedTool(t, "prometheus"), "--config.file="+dir+"/config.yml",
		"--storage.tsdb.path="+dir+"/data", "--web.listen-address="+free.Addr().String())).WaitStderr("Server is ready")
	return func(query string) (values []string, err error) {
		page, err := fetchPage("http://" + free.Addr().String() + "/api/v1/query?query=" + url.QueryEscape(query))
		if err != nil {
			return nil, err
		}
		var answer struct {
			Data struct {
				Result []struct{ Value [2]json.Number }
			}
		}
		err = json.Unmarshal([]byte(strings.ReplaceAll(page, `"NaN"`, "0")), &answer)
		for _, series := range answer.Data.Result {
			values = append(values, series.Value[1].String())
		}
		return values, err
	}
}

func TestServeToPrometheus(t *testing.T) {
	testkit.NeedHostTracing(t)
	program := servedFirst.Copy(t)
	s := startServe(t, program, "work", "nap", "odd*", "retired")
	ask := startPrometheus(t, s.address)
	await := func(query string) {
		t.Helper()
		eventually(t, "Prometheus has a result for "+query, func() bool {
			values, err := ask(query)
			bpfOK(t, err)
			return len(values) > 0
		})
	}
	await(`uprobe_calls_total{function="work"} == 0`)
	runProgram(t, program, "nap", "100")
	await(`uprobe_calls_total{function="odd\\xff\\xfe"} == 100`)
	replaceFile(t, program, servedSecond.Path(t)) // so that the alert fires
	for query := range strings.SplitSeq(manualBlock(t, "promql"), "\n\n") {
		if strings.Contains(query, "_sched_") || strings.Contains(query, "_xdp_") { // these have series only in a guest
			_, err := ask(query)
			bpfOK(t, err)
		} else {
			await("(" + query + "\n) >= 0")
		}
	}
	await(`histogram_quantile(0.5, rate(uprobe_call_duration_seconds_bucket{function="nap"}[5m])) > 0.025`)
	wantDocumented(t, s.scrape(), "uprobe_call")
}

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	servedFirst  = testkit.C("testdata/serve/served.c", "-O2", "-g")
	servedSecond = testkit.C("testdata/serve/served.c", "-O2", "-g", "-DSECOND")

	servingLine = regexp.MustCompile(`Serving metrics at (http://(\S+)/metrics)\n`)
)

// metricsServer is a running `uprobe serve`.
type metricsServer struct {
	*testkit.Process
	t            *testing.T
	url, address string
}

func startServe(t *testing.T, args ...string) *metricsServer {
	t.Helper()
	return awaitServe(t, testkit.Start(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...))
}

func awaitServe(t *testing.T, p *testkit.Process) *metricsServer {
	t.Helper()
	p.WaitStderr("/metrics\n")
	found := servingLine.FindStringSubmatch(p.Stderr())
	return &metricsServer{Process: p, t: t, url: found[1], address: found[2]}
}

func fetchPage(url string) (string, error) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Minute}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

func (s *metricsServer) scrape() string {
	s.t.Helper()
	page, err := fetchPage(s.url)
	if err != nil {
		s.t.Fatal(err, s.Stderr())
	}
	return page
}

// sumSeries adds up the series of a metric that have all the labels, or returns -1 if there is none.
// A selector is the name and labels, with spaces between.
func sumSeries(page, selector string) float64 {
	name, labels, _ := strings.Cut(selector, " ")
	sum := -1.0
lines:
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for label := range strings.FieldsSeq(labels) {
			key, value, _ := strings.Cut(label, "=")
			if !strings.Contains(line, key+`="`+value+`"`) {
				continue lines
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		sum = max(sum, 0) + value
	}
	return sum
}

// await returns the first page on which a selector has exactly the value.
func (s *metricsServer) await(selector string, want float64) string {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		page := s.scrape()
		got := sumSeries(page, selector)
		if got == want {
			return page
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s is %v, want %v\n%s", selector, got, want, s.Stderr())
		}
	}
}

// replaceFile puts a copy of a file at path by renaming, as package managers do.
func replaceFile(t *testing.T, path, with string) {
	t.Helper()
	shell(t, `cp "$2" "$1.new"; mv "$1.new" "$1"`, path, with).OK(t)
}

// checkWithPromtool does nothing in a guest, where promtool is slow or of another architecture.
func checkWithPromtool(t *testing.T, page string) {
	t.Helper()
	if testkit.InGuest() {
		return
	}
	cmd := exec.Command(testkit.NeedTool(t, "promtool"), "check", "metrics")
	cmd.Stdin = strings.NewReader(page)
	testkit.Run(t, cmd).OK(t)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

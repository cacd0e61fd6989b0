package export

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// browser is one tab of headless Chromium, driven through the DevTools protocol on a pair of pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	id       int
	session  string
	// loads counts load events, and problems holds exceptions, warnings and dialogs.
	loads    int
	problems []string
}

type devToolsMessage struct {
	ID     int
	Method string
	Error  json.RawMessage
	Params json.RawMessage
	Result struct {
		TargetID, SessionID string
		ExceptionDetails    json.RawMessage
		Result              struct{ Value string }
	}
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	cmd := exec.Command(testkit.NeedTool(t, "chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--enable-unsafe-swiftshader", // speedscope draws with WebGL
		"--remote-debugging-pipe", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirCommands, commands, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	// With a pipe for stderr, Wait also waits for the processes that Chromium starts.
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{theirCommands, theirReplies}, io.Discard, 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(cmd.Start(), theirCommands.Close(), theirReplies.Close(), replies.SetDeadline(time.Now().Add(5*time.Minute))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait() // it was killed
		commands.Close()
		replies.Close()
	})
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := b.call("Target.createTarget", `{"url":"about:blank"}`).Result.TargetID
	b.session = b.call("Target.attachToTarget", fmt.Sprintf(`{"targetId":%q,"flatten":true}`, target)).Result.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.call(domain+".enable", "{}")
	}
	return b
}

func (b *browser) read() (m devToolsMessage) {
	b.t.Helper()
	raw, err := b.replies.ReadBytes(0)
	if err == nil {
		err = json.Unmarshal(raw[:len(raw)-1], &m)
	}
	if err != nil {
		b.t.Fatal("chromium:", err)
	}
	switch params := string(m.Params); {
	case m.Method == "Page.javascriptDialogOpening":
		b.t.Fatal("the page opened a dialog:", params)
	case m.Method == "Page.loadEventFired":
		b.loads++
	case m.Method == "Runtime.exceptionThrown",
		m.Method == "Runtime.consoleAPICalled" && (strings.Contains(params, `"type":"warning"`) || strings.Contains(params, `"type":"error"`)),
		m.Method == "Log.entryAdded" && strings.Contains(params, `"level":"error"`):
		b.problems = append(b.problems, params)
	}
	return m
}

func (b *browser) call(method, params string) devToolsMessage {
	b.t.Helper()
	b.id++
	session := ""
	if b.session != "" {
		session = fmt.Sprintf(`,"sessionId":%q`, b.session)
	}
	fmt.Fprintf(b.commands, `{"id":%d,"method":%q,"params":%s%s}`+"\x00", b.id, method, params, session)
	for {
		if m := b.read(); m.ID == b.id {
			if m.Error != nil || m.Result.ExceptionDetails != nil {
				b.t.Fatalf("%s %s: %s%s", method, params, m.Error, m.Result.ExceptionDetails)
			}
			return m
		}
	}
}

func (b *browser) open(path string) {
	b.t.Helper()
	before := b.loads
	for b.call("Page.navigate", fmt.Sprintf(`{"url":%q}`, "file://"+path)); b.loads == before; {
		b.read()
	}
}

func (b *browser) resize(width int) {
	b.call("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width":%d,"height":%[1]d,"deviceScaleFactor":1,"mobile":false}`, width))
}

// eval returns an expression, or what it promises, as a string. The page must have run cleanly so far.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	quoted, _ := json.Marshal("Promise.resolve(" + expression + ").then(String)")
	result := b.call("Runtime.evaluate", fmt.Sprintf(`{"expression":%s,"awaitPromise":true}`, quoted))
	for _, problem := range b.problems {
		b.t.Errorf("the page complains: %.1000s", problem)
	}
	b.problems = nil
	return result.Result.Result.Value
}

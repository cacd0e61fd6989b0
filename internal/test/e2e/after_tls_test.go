package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// privateTLSLibraries has commands load copies of the TLS libraries, and returns their folder.
func privateTLSLibraries(t *testing.T) string {
	t.Helper()
	dir := testkit.TempDir(t)
	for _, name := range []string{"libssl.so.3", "libcrypto.so.3", "libgnutls.so.30"} {
		found, _ := filepath.Glob("/usr/lib/*-linux-gnu/" + name) // the pattern is well formed
		if len(found) == 0 {
			testkit.Skip(t, name+" is not installed")
		}
		if err := os.Rename(testkit.CopyFile(t, found[0]), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("LD_LIBRARY_PATH", dir)
	return dir
}

func TestLivePlaintextOfTLS(t *testing.T) {
	testkit.NeedTracing(t)
	testkit.OnKernels(t, "5.10")
	dir := privateTLSLibraries(t)
	var body strings.Builder
	for body.Len() < 100_000 {
		body.WriteString(strings.Repeat("x", body.Len()%50) + " and another line\n")
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Transfer-Encoding", "identity")
		_, _ = io.WriteString(w, body.String())
	}))
	defer server.Close()
	secret := strings.Repeat("secret-", 500)
	const python = `import ssl, sys, urllib.request as u
u.build_opener(u.ProxyHandler({}), u.HTTPSHandler(context=ssl._create_unverified_context())).open(sys.argv[1]).read()`
	const gnutls = `printf 'GET /%s HTTP/1.0\r\n\r\n' "$1" | gnutls-cli --insecure "$0" >/dev/null 2>&1; true`

	for _, test := range []struct {
		tool, library, write, read, buffer string
		command                            []string
	}{
		{"curl", "libssl.so.3", "SSL_write", "SSL_read", "buf",
			[]string{"curl", "-sk", "--noproxy", "*", "-o", os.DevNull, server.URL + "/" + secret}},
		{"/usr/bin/python3", "libssl.so.3", "SSL_write_ex", "SSL_read_ex", "buf",
			[]string{"/usr/bin/python3", "-c", python, server.URL + "/" + secret}},
		{"gnutls-cli", "libgnutls.so.30", "gnutls_record_send", "gnutls_record_recv", "data",
			[]string{"sh", "-c", gnutls, server.Listener.Addr().String(), secret}},
	} {
		t.Run(test.read, func(t *testing.T) {
			testkit.NeedTool(t, test.tool)
			sites := []string{filepath.Join(dir, test.library), test.write, test.read, "--"}
			rows, _ := traceAfter(t, slices.Concat(sites, test.command)...)
			var sent, received string
			for _, row := range rows {
				if row.Func == test.write {
					sent += words(row.Args[test.buffer])
				} else {
					received += words(row.After[test.buffer])
				}
			}
			if !strings.HasPrefix(sent, "GET /"+secret+" HTTP/1.") {
				t.Errorf("sent %d bytes: %.100q", len(sent), sent)
			}
			if !strings.HasPrefix(received, "HTTP/1.") || !strings.HasSuffix(received, "\r\n\r\n"+body.String()) {
				t.Errorf("received %d bytes, of a body of %d: %.200q", len(received), body.Len(), received)
			}
		})
	}
}

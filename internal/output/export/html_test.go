package export

import (
	"fmt"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/modeltest"
	"github.com/uprobe/uprobe/internal/text"
)

// frames lists the flame graph's frames, with their rows and the percentages of the width that they are drawn at.
func (b *browser) frames() string {
	return b.eval(`[...document.querySelectorAll(".frame")].map((f) =>
		f.offsetTop / 24 + " " + f.textContent + " " + Math.round(100 * f.offsetWidth / f.parentNode.offsetWidth)).join("|")`)
}

func (b *browser) click(selector string) {
	b.eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func (b *browser) textOf(id string) string {
	return strings.Join(strings.Fields(b.eval(fmt.Sprintf("document.getElementById(%q).innerText", id))), " ")
}

func TestPageInABrowser(t *testing.T) {
	b := startBrowser(t)
	b.resize(1200)
	b.open(nested().file(t, HTML))
	wantEqual(t, b.textOf("title"), "<i>run</i>")
	wantEqual(t, b.textOf("tiles"), "Calls 3 Run time 3.00ms Functions 2 Unfinished 1 Lost events 7")
	wantText(t, b.textOf("warnings"), damageNote, "7 events did not fit")
	wantText(t, b.textOf("cards"), "outer 1 call · total 1.00ms · self 800µs · 1 unfinished", "ns::inner 2 calls", "min 200µs")
	wantEqual(t, b.eval(`[...document.querySelectorAll(".card .columns div")].map((bar) => bar.title).filter((s) => !s.endsWith(" 0 calls"))`),
		"524µs to 1.05ms: 1 call,131µs to 262µs: 1 call,262µs to 524µs: 1 call")
	wantEqual(t, b.eval(`document.querySelectorAll("#timeline .gap").length`), "1")
	wantText(t, b.textOf("slowest"), "1.00ms outer(n=1) = 10 app[100] +0ns 400µs ns::inner(n=3) = 30 app[101] +150µs 200µs")

	const whole = "0 all 100|1 ns::inner 29|1 outer 71|2 ns::inner 14"
	wantEqual(t, b.frames(), whole)
	b.click(`.frame[title^="outer:"]`)
	wantEqual(t, b.frames(), "0 all 100|1 outer 100|2 ns::inner 20")
	b.click("#reset")
	wantEqual(t, b.frames(), whole)
	b.eval(`(search.value = "INNER", search.dispatchEvent(new Event("input")))`)
	wantEqual(t, b.textOf("matched"), "Matches cover 42.9%.")
	b.click("#by-count")
	wantEqual(t, b.frames(), "0 all 100|1 ns::inner 25|1 outer 75|2 ns::inner 25")

	b.open(grouped(nil, "n").file(t, HTML))
	wantEqual(t, b.frames(), "0 all 100|1 ns::inner 30|1 outer 70|2 ns::inner 20")
	wantText(t, b.textOf("detail"), "all: n 10 (100.0%)")
	b.click("#by-time")
	wantEqual(t, b.frames(), whole)

	b.open(sourced().file(t, HTML))
	wantEqual(t, b.frames(), "0 all 100|1 [incomplete stack: stack copy too small] 33|2 h 33|3 f 33|"+
		"1 main 67|2 g (inlined) 67|3 f 67")
	b.click(`.frame[title^="g "]`)
	wantEqual(t, b.textOf("detail"), "g (inlined): 2 events (66.7%) · /src/app.c:10,11")
	wantText(t, b.textOf("functions"), "Record with --return", "f 3 hits")

	b.open(marked().file(t, HTML))
	wantText(t, b.textOf("tiles"), "Calls 2 Approximate hits 1", "Untimed 1")
	wantText(t, b.textOf("cards"), "outer 1 call · total 1.00ms · self at most 1.00ms", "1 untimed", "copied (approximate) 1 approximate hit")
	wantEqual(t, b.frames(), "0 all 100|1 outer 100|2 [self or untimed calls] 100")

	b.open((&script{table: modeltest.Pairs("f")}).file(t, HTML))
	wantText(t, b.eval("document.body.innerText"), "No events")

	b.resize(360)
	b.open(hostileRun().file(t, HTML))
	slowest := b.textOf("slowest")
	for _, word := range hostile {
		wantText(t, slowest, "s="+string(text.AppendQuoted(nil, word)), "from "+text.Escape(word))
	}
	wantEqual(t, b.eval(`[window.hacked, document.scripts.length, document.images.length, performance.getEntriesByType("resource").length]`), ",2,0,0")
	wantEqual(t, b.eval("document.documentElement.scrollWidth <= innerWidth"), "true")
}

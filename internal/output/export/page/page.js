const events = (f) => f.hits + f.calls + f.untimed + f.unfinished;

function pairs(list, entries) {
  for (const [term, value, alarming] of entries) {
    list.append(element("div", "", element("dt", "", term), element("dd", alarming ? "alarm" : "", value)));
  }
  return list;
}

function heapTiles(run, lost) {
  return [["Allocations", number(run.heap.allocations)], ["Run time", duration(run.elapsed)], ["Lost events", lost, lost !== "0"]];
}

function showHeader(run, funcs, findings) {
  const sum = (key) => funcs.reduce((total, f) => total + f[key], 0);
  const paths = [...new Set(funcs.map((f) => f.path).filter(Boolean))];
  const origin = [paths.length > 3 ? counted(paths.length, "file") : paths.join(", ")];
  if (run.started) origin.push(`recorded ${run.started.slice(0, 19).replace("T", " ")} ${run.started.match(/[+-]\d\d:\d\d$/) ?? "UTC"}`);
  document.title = `${run.title} · uprobe report`;
  byId("title").textContent = run.title;
  byId("origin").textContent = origin.filter(Boolean).join(" · ");

  const paired = sum("calls") + sum("untimed") + sum("unfinished") > 0;
  const lost = !run.unsizedGaps ? number(run.lost) : run.lost ? `over ${number(run.lost)}` : "unknown";
  pairs(byId("tiles"), run.heap ? heapTiles(run, lost) : run.why ? whyTiles(run, findings, lost) : [
    paired && ["Calls", number(sum("calls") + sum("untimed"))],
    (!paired || sum("hits") > 0) && ["Hits", number(sum("hits"))],
    sum("approximate") > 0 && ["Approximate hits", number(sum("approximate")), true],
    ["Run time", duration(run.elapsed)],
    ["Functions", number(funcs.length)],
    sum("untimed") > 0 && ["Untimed", number(sum("untimed")), true],
    paired && ["Unfinished", number(sum("unfinished")), sum("unfinished") > 0],
    ["Lost events", lost, lost !== "0"],
  ].filter(Boolean));
  byId("warnings").hidden = !run.warnings;
  byId("warnings").lastChild.append(...(run.warnings ?? []).map((line) => element("li", "", line)));
}

// Columns are {count, title, gap}; ticks are [position from 0 to 1, label].
function chart(columns, ticks) {
  const most = Math.max(1, ...columns.map((column) => column.count));
  const bars = columns.map(({ count, title, gap }) => {
    const bar = element("i"), slot = element("div", gap ? "gap" : "", bar);
    bar.style.height = count ? `max(2px, ${100 * count / most}%)` : "0";
    slot.title = title;
    return slot;
  });
  const labels = ticks.map(([position, text]) => {
    const label = element("span", "", text);
    label.style.left = `${100 * position}%`;
    label.style.transform = `translateX(${position === 0 ? 0 : position === 1 ? -100 : -50}%)`;
    return label;
  });
  return element("div", "chart", element("div", "columns", ...bars), element("div", "axis", ...labels));
}

function showTimeline({ spans, spanLength }) {
  const columns = spans.map(({ events, gaps }, i) => ({
    count: events, gap: gaps > 0,
    title: `${duration(i * spanLength)}: ${counted(events, "event")}${gaps ? ", and some were lost" : ""}`,
  }));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => [at, at ? duration(at * spans.length * spanLength) : "0"]);
  byId("timeline").append(chart(columns, ticks));
  byId("activity-note").textContent = `Events begun in each ${duration(spanLength)}; the tallest bar is ` +
    `${number(Math.max(...spans.map((span) => span.events)))}.${spans.some((span) => span.gaps) ? " Red marks lost events." : ""}`;
}

// Octave n holds the durations that are n bits long. All histograms share one axis, so that they can be compared.
function histogram(f, first, end) {
  const columns = [], ticks = [];
  for (let octave = first; octave < end; octave++) {
    const count = f.octaves[octave - f.firstOctave] ?? 0;
    columns.push({ count, title: `${duration(Math.floor(2 ** (octave - 1)))} to ${duration(2 ** octave)}: ${counted(count, "call")}` });
  }
  const step = Math.ceil((end - first) / 4);
  for (let octave = first; octave <= end - 0.75 * step; octave += step) ticks.push([(octave - first) / (end - first), duration(Math.floor(2 ** (octave - 1)))]);
  return chart(columns, [...ticks, [1, duration(2 ** (end - 1))]]);
}

function showFunctions(run, funcs) {
  const page = 24, timed = funcs.filter((f) => f.calls);
  const first = timed.reduce((least, f) => Math.min(least, f.firstOctave), 64);
  const end = timed.reduce((most, f) => Math.max(most, f.firstOctave + f.octaves.length), first + 4);
  const all = funcs.reduce((total, f) => total + events(f), 0);
  function card(f) {
    const facts = [
      f.calls && `${counted(f.calls, f.untimed ? "timed call" : "call")} · total ${duration(f.total)}`,
      f.calls && `self ${f.selfAtMost ? "at most " : ""}${duration(f.self)}`,
      f.hits && counted(f.hits, "hit"),
      f.approximate && counted(f.approximate, "approximate hit"),
      !f.calls && !f.approximate && `${percent(events(f), all)} of all events`,
    ].filter(Boolean).join(" · ");
    const alarms = ["untimed", "unfinished", "inflated"].filter((key) => f[key]).map((key) => element("span", "alarm", ` · ${number(f[key])} ${key}`));
    const made = element("article", "card", element("div", "", element("h3", "", f.name), element("p", "quiet", facts, ...alarms)));
    made.firstChild.title = f.path;
    if (f.calls) {
      made.append(histogram(f, first, end), pairs(element("dl"), ["min", "p50", "p90", "p99", "max"].map((term, i) => [term, duration(f.spread[i])])));
    } else {
      made.append(element("div", "share", element("i")));
      made.lastChild.firstChild.style.width = percent(events(f), all);
    }
    return made;
  }
  function showMore() {
    const cards = byId("cards"), shown = cards.children.length;
    cards.append(...funcs.slice(shown, Math.max(page, 4 * shown)).map(card));
    byId("more").hidden = cards.children.length === funcs.length;
    byId("more").textContent = `Show more (${number(funcs.length - cards.children.length)} left)`;
  }
  byId("more").onclick = showMore;
  showMore();
  const advice = funcs.some((f) => f.untimed + f.unfinished) ? "No call was timed." : "Record with --return for durations, histograms and the slowest calls.";
  byId("functions-note").textContent = !timed.length ? `By number of events. ${advice}` :
    `By total time. Each bar counts calls up to twice as long as the one before. Percentiles are within 0.8%.${
      run.probeCost ? ` About ${duration(run.probeCost)} of every duration is the probes' own.` : ""}`;
}

function showSlowest(run, funcs) {
  const shown = 25, which = byId("which"), timed = funcs.filter((f) => f.slowest);
  function row({ f, call }) {
    const invocation = element("td", "", element("b", "", f.name), `(${call.args})${call.result && ` = ${call.result}`}`);
    if (call.unfinished) invocation.append(" (unfinished)");
    if (call.from) invocation.append(element("div", "quiet", `from ${call.from}`));
    return element("tr", "", element("td", "number", (call.unfinished ? ">" : "") + duration(call.duration)), invocation,
      element("td", "", call.thread), element("td", "number", `+${duration(call.at)}`));
  }
  function draw() {
    const calls = (which.value ? [timed[which.value]] : timed).flatMap((f) => f.slowest.map((call) => ({ f, call })));
    calls.sort((a, b) => b.call.duration - a.call.duration);
    byId("slowest").querySelector("tbody").replaceChildren(...calls.slice(0, shown).map(row));
  }
  timed.forEach((f, i) => which.append(new Option(f.name, i)));
  which.onchange = draw;
  byId("slowest").hidden = !timed.length;
  byId("slowest-note").textContent = run.slowestEach < shown ? `At most ${run.slowestEach} of each function.` : "";
  draw();
}

// A heap has only the flame graph.
function showHeap(run, root, frames) {
  const [heading, note] = [byId("graph").querySelector("h2"), byId("matched").parentNode.firstChild];
  heading.textContent = run.heap.total;
  note.textContent = "Callers are above callees. Click a frame to zoom in; Esc zooms out. ";
  for (const id of ["activity", "functions", "slowest"]) byId(id).hidden = true;
  showFlame(root, new Set(frames.map((frame) => frame.name)), run);
  byId("by-sum").textContent = "Bytes";
  byId("by-count").textContent = "Blocks";
}

function showPage() {
  const { run, ...lists } = JSON.parse(byId("data").textContent);
  const [funcs, frames, nodes, findings, timelines] =
    ["funcs", "frames", "nodes", "findings", "timelines"].map((name) => lists[name]?.slice(0, -1) ?? []);
  funcs.sort((a, b) => b.total - a.total || events(b) - events(a));
  showHeader(run, funcs, findings);
  if (run.why) return showWhy(run, buildTree(nodes, frames), findings, timelines);
  if (run.heap) return showHeap(run, buildTree(nodes, frames), frames);
  showTimeline(run);
  showFunctions(run, funcs);
  showSlowest(run, funcs);
  showFlame(buildTree(nodes, frames), new Set(funcs.map((f) => f.name)), run);
  for (const id of ["graph", "activity", "functions"]) byId(id).hidden = !funcs.length;
  byId("nothing").hidden = funcs.length > 0;
}

showPage();

// The page of `uprobe why`. A state is an index into these classes, and into a split of time.
const stateClasses = ["cpu", "runnable", "blocked", "unknown"];
const sumOf = (numbers) => numbers.reduce((total, n) => total + n, 0);
const swatch = (state) => element("i", `swatch ${stateClasses[state]}`);
const splitText = (split, words) => split.flatMap((ns, state) => ns ? `${duration(ns)} ${words[state]}` : []).join(" + ");

// Gives each node its time by state, and puts its largest child first. Only the frames that end a path have
// time of their own.
function splitByState(node, frameStates) {
  node.split = stateClasses.map(() => 0);
  if (node.self) node.split[frameStates.get(node.name)] = node.self;
  for (const child of node.children) splitByState(child, frameStates).forEach((ns, state) => { node.split[state] += ns; });
  node.children.sort((a, b) => b.time - a.time);
  return node.split;
}

// Parts are {start, length, state, title}, within a whole of the given length.
function strip(parts, whole) {
  return element("div", "strip", ...parts.map(({ start, length, state, title }) => {
    const part = element("i", stateClasses[state]);
    Object.assign(part.style, { left: `${100 * start / whole}%`, width: `${100 * length / whole}%` });
    part.title = title;
    return part;
  }));
}

function causeLines({ stack, under, waker, wakerStack }) {
  return [stack && `${under ? "under" : "at"} ${stack}`, waker && (wakerStack ? `${waker} at ${wakerStack}` : waker)].filter(Boolean);
}

function causeList(shares, total, withCalls) {
  const row = (time, ...what) =>
    element("li", "", element("b", "", percent(time, total)), element("b", "", duration(time)), element("div", "", ...what));
  const rows = shares.map((share) => row(share.time, swatch(share.state), share.words,
    withCalls && share.calls ? `, in ${counted(share.calls, "call")}` : "",
    ...causeLines(share).map((line) => element("code", "", line))));
  const rest = total - sumOf(shares.map((share) => share.time));
  if (rest > 0) rows.push(row(rest, "in smaller causes"));
  return element("ul", "causes", ...rows);
}

// Sets the mean slow call beside the mean of the others, on one scale.
function comparison({ slow, split, others, othersSplit }, words) {
  const means = [["Mean slow call", split.map((ns) => ns / slow)], ["Mean of the others", othersSplit.map((ns) => ns / others)]];
  const longest = Math.max(...means.map(([, mean]) => sumOf(mean)));
  return means.map(([label, mean]) => {
    const parts = mean.map((length, state) => ({ start: sumOf(mean.slice(0, state)), length, state, title: `${duration(length)} ${words[state]}` }));
    const figures = element("span", "quiet", ` = ${splitText(mean, words)}`);
    return element("div", "mean", `${label}: `, element("b", "", duration(sumOf(mean))), figures, strip(parts.filter((part) => part.length), longest));
  });
}

function timeline(call, words) {
  const parts = call.intervals.map(([start, length, index]) => {
    const cause = call.causes[index];
    const title = [`+${duration(start)}: ${duration(length)} ${cause.words}`, ...causeLines(cause)].join("\n");
    return { start, length, state: cause.state, title };
  });
  const outcome = call.unfinished ? " had not returned" : call.result && ` = ${call.result}`;
  const heading = element("div", "heading",
    element("b", "", (call.unfinished ? ">" : "") + duration(call.duration)),
    element("code", "", `${call.name}(${call.args})${outcome}`),
    element("span", "quiet", `${call.thread}, began at +${duration(call.at)}`));
  const isPatchy = sumOf(parts.map((part) => part.length)) < call.duration;
  const figures = element("p", "quiet", splitText(call.split, words), isPatchy ? ". The gaps are states too short and many to keep." : "");
  return element("details", "timeline", element("summary", "", heading, strip(parts, call.duration), figures),
    causeList(call.shares, call.duration, false));
}

function showFinding(found, calls, words) {
  const page = 25, list = byId("timelines"), more = byId("more-timelines");
  byId("verdict").replaceChildren(element("b", "", found.title), `: ${found.headline}`,
    found.others ? `. The median call takes ${duration(found.median)}.` : "",
    found.calledAs ? element("code", "", `called as ${found.calledAs}`) : "");
  byId("causes").replaceChildren(causeList(found.shares, sumOf(found.split), true));
  byId("means").replaceChildren(...(found.slow && found.others ? comparison(found, words) : []));
  byId("calls").hidden = !calls.length;
  byId("calls-kept").textContent = calls.length < found.slow ? `${number(calls.length)} of ${number(found.slow)} were kept.` : "";
  more.onclick = () => {
    const shown = list.children.length;
    list.append(...calls.slice(shown, Math.max(page, 4 * shown)).map((call) => timeline(call, words)));
    more.hidden = list.children.length === calls.length;
    more.textContent = `Show more (${number(calls.length - list.children.length)} left)`;
  };
  list.replaceChildren();
  more.onclick();
}

function whyTiles(run, findings, lost) {
  const count = (key) => sumOf(findings.map((found) => found[key]));
  const split = stateClasses.map((_, state) => sumOf(findings.map((found) => found.split[state])));
  const states = split.flatMap((ns, state) => stateClasses[state] === "unknown" && !ns ? [] :
    [[element("span", "", swatch(state), run.why.stateWords[state]), percent(ns, sumOf(split))]]);
  return [["Slow calls", `${number(count("slow"))} of ${number(count("slow") + count("others"))}`],
    ["Their time", duration(sumOf(split))], ...states, ["Lost events", lost, lost !== "0"]];
}

function showWhy(run, root, findings, timelines) {
  const words = run.why.stateWords, which = byId("which-finding");
  for (const id of ["activity", "functions", "slowest"]) byId(id).hidden = true;
  byId("nothing").hidden = findings.length > 0;
  byId("findings").hidden = !findings.length;
  byId("graph").hidden = !root.time;
  if (!findings.length) return;

  findings.forEach((found, i) => which.append(new Option(`${found.title} (${duration(sumOf(found.split))})`, i)));
  which.hidden = findings.length === 1;
  which.onchange = () => showFinding(findings[which.value], timelines.filter((call) => call.finding === Number(which.value)), words);
  which.onchange();

  byId("graph").querySelector("h2").textContent = "Wall-clock flame graph of the slow calls";
  byId("matched").parentNode.firstChild.textContent = "Callers are above callees, and what the thread did is last. A frame with " +
    "several states is grey. Time on CPU is shared among frames by sampling, so that part is an estimate. Click a frame to zoom in; Esc zooms out. ";
  splitByState(root, new Map(Object.entries(run.why.frameStates)));
  showFlame(root, new Set(), run);
}


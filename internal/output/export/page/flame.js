const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en-US");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(1)}%`;

// Children that are strings become text nodes, so nothing traced is ever parsed as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Three significant digits, as the command prints them.
function duration(ns) {
  if (ns < 1000) return `${Math.round(ns)}ns`;
  let value = ns / 1000, unit = "µs";
  for (const larger of ["ms", "s"]) {
    if (value >= 999.5) [value, unit] = [value / 1000, larger];
  }
  return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0) + unit;
}

function newNode(name, parent) {
  return {
    name, parent, depth: parent ? parent.depth + 1 : 0, children: [], frames: new Set(),
    own: 0, untimed: 0, unfinished: 0, approximate: 0, self: 0, time: 0, count: 0, sum: 0, exactSum: 0n,
  };
}

// Rows are [depth, frame, count, unfinished, self time, untimed, approximate, sum if any], each before its children.
// The frames of one function under one caller become one node, whatever their lines.
function buildTree(rows, frames) {
  const root = newNode("all"), path = [root], all = [];
  for (const [depth, index, own, unfinished, self, untimed, approximate, sum = "0"] of rows) {
    const parent = path[depth - 1], frame = frames[index];
    parent.byName ??= new Map();
    if (!parent.byName.has(frame.name)) {
      const made = newNode(frame.name, parent);
      parent.byName.set(frame.name, made);
      parent.children.push(made);
      all.push(made);
    }
    const node = parent.byName.get(frame.name);
    const sums = { own, unfinished, self, untimed, approximate, time: self, count: own + untimed + unfinished + approximate };
    for (const key in sums) node[key] += sums[key];
    node.sum += Number(sum);
    node.exactSum += BigInt(sum);
    node.frames.add(frame);
    path[depth] = node;
  }
  for (const node of all.reverse()) {
    node.parent.time += node.time;
    node.parent.sum += node.sum;
    node.parent.exactSum += node.exactSum;
    node.parent.count += node.count;
    node.parent.approximate += node.approximate;
  }
  return root;
}

const isInlined = (node) => node.frames.size > 0 && [...node.frames].every((frame) => frame.inlined);

// Says where a node's code is: the lines of each source file, or else the program or library.
function source(node) {
  const mostLines = 8, linesByFile = new Map();
  for (const { file, line, path } of node.frames) {
    const place = file ?? path;
    if (!place) continue;
    if (!linesByFile.has(place)) linesByFile.set(place, new Set());
    if (line) linesByFile.get(place).add(line);
  }
  return [...linesByFile].map(([file, set]) => {
    const lines = [...set].sort((a, b) => a - b);
    if (lines.length > mostLines) lines.splice(mostLines, Infinity, "…");
    return lines.length ? `${file}:${lines.join(",")}` : file;
  }).join(", ");
}

function colour(name) {
  let hash = 7;
  for (const c of name) hash = Math.imul(hash ^ c.codePointAt(0), 0x9e3779b1) >>> 0;
  return `hsl(${10 + (hash >>> 8) % 40} 92% ${66 + (hash >>> 20) % 10}%)`;
}

function showFlame(root, traced, { timed, summed, heap, why }) {
  const rowHeight = 24, minLabelWidth = 28, flame = byId("flame"), nodes = new WeakMap();
  const weights = [summed && "sum", timed && "time", !why && "count"].filter(Boolean);
  let focus = root, weight = weights[0];

  const caption = (node) => isInlined(node) ? `${node.name} (inlined)` : node.name;

  function describe(node) {
    const share = percent(node[weight], root[weight]);
    if (heap) {
      const held = `${counted(node.sum, "byte")} in ${counted(node.count, "block")} (${share})`;
      return [`${caption(node)}: ${held}`, source(node)].filter(Boolean).join(" · ");
    }
    if (why) {
      const spent = `${duration(node.time)} (${share}) = ${splitText(node.split, why.stateWords)}`;
      return [`${caption(node)}: ${spent}`, source(node)].filter(Boolean).join(" · ");
    }
    const exact = node.count - node.approximate;
    const counts = [(exact || !node.approximate) && counted(exact, "event"), node.approximate && counted(node.approximate, "approximate hit")];
    const figures = { sum: `${summed} ${number(node.exactSum)}`, time: duration(node.time), count: counts.filter(Boolean).join(" and ") };
    const parts = [`${figures[weight]} (${share})`];
    if (node.self) parts.push(`self ${duration(node.self)}`);
    if (node.own) parts.push(`${number(node.own)} here`);
    if (node.untimed) parts.push(`${number(node.untimed)} untimed`);
    if (node.unfinished) parts.push(`${number(node.unfinished)} unfinished`);
    return [`${caption(node)}: ${parts.join(", ")}`, source(node)].filter(Boolean).join(" · ");
  }

  function draw() {
    const query = byId("search").value.toLowerCase(), pixels = flame.clientWidth, frames = document.createDocumentFragment();
    const matches = (node) => query !== "" && node !== root && node.name.toLowerCase().includes(query);
    let deepest = 0, focusFrame;
    function place(node, left, width) {
      const frame = element("button", "frame", width * pixels >= minLabelWidth ? caption(node) : "");
      Object.assign(frame.style, { left: `${100 * left}%`, width: `${100 * width}%`, top: `${node.depth * rowHeight}px` });
      const onlyState = why ? node.split.indexOf(node.time) : -1;
      if (onlyState >= 0) frame.classList.add(stateClasses[onlyState]);
      else if (traced.has(node.name) && node !== root) frame.style.background = colour(node.name);
      else frame.classList.add("untraced");
      frame.classList.toggle("around", node.depth < focus.depth);
      frame.classList.toggle("match", matches(node));
      frame.title = describe(node);
      nodes.set(frame, node);
      frames.append(frame);
      deepest = Math.max(deepest, node.depth);
      if (node === focus) focusFrame = frame;
    }
    function descend(node, left) {
      const width = node === focus ? 1 : node[weight] / focus[weight];
      if (node !== focus && !(width * pixels >= 0.5)) return;
      place(node, left, width);
      for (const child of node.children) {
        descend(child, left);
        left += child[weight] / focus[weight];
      }
    }
    for (let outer = focus.parent; outer; outer = outer.parent) place(outer, 0, 1);
    descend(focus, 0);
    flame.replaceChildren(frames);
    flame.style.height = `${(deepest + 1) * rowHeight}px`;

    const matched = (node) => matches(node) ? node[weight] : node.children.reduce((sum, child) => sum + matched(child), 0);
    byId("matched").textContent = query && `Matches cover ${percent(matched(root), root[weight])}.`;
    byId("detail").textContent = describe(focus);
    byId("reset").disabled = focus === root;
    for (const kind of weights) byId(`by-${kind}`).setAttribute("aria-pressed", kind === weight);
    return focusFrame;
  }

  function zoom(node) {
    focus = node;
    return draw();
  }

  flame.onclick = ({ target }) => nodes.has(target) && zoom(nodes.get(target)).focus({ preventScroll: true });
  flame.onmouseover = ({ target }) => { byId("detail").textContent = describe(nodes.get(target) ?? focus); };
  flame.onmouseleave = () => { byId("detail").textContent = describe(focus); };
  byId("reset").onclick = () => zoom(root);
  byId("search").oninput = draw;
  byId("weights").hidden = weights.length === 1;
  byId("by-time").hidden = !timed;
  Object.assign(byId("by-sum"), { hidden: !summed, textContent: `Sum of ${summed}` });
  for (const kind of weights) {
    byId(`by-${kind}`).onclick = () => {
      weight = kind;
      zoom(focus[weight] ? focus : root);
    };
  }
  addEventListener("keydown", ({ key }) => key === "Escape" && zoom(root));
  addEventListener("resize", draw);
  draw();
}


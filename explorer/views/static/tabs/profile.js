// The profile: what bounds the call, its steps as a time line, the slowest nest on a roofline, and the advice.

const percent = (share) => (share >= 0.995 ? "100%" : share >= 0.005 ? `${Math.round(100 * share)}%` : "<1%");

/* Text in which what stands between backticks is code. */
const withCode = (text) => text.split("`").map((part, k) => (k % 2 ? make("code", null, part) : part));

function profileHead({ time, cause, limit, notes, advice }) {
  const best = advice[0] && make("span.pf-chip.pf-gain", null, `${advice[0].times} as fast with a rewrite`);
  return [
    make(
      "div.pf-head",
      null,
      make("p.pf-time", null, make("b", null, time), make("small", null, "a warm call")),
      make("div", null, make("p.pf-chips", null, make("span.pf-chip", null, cause), best), make("p", null, limit)),
    ),
    notes.map((note) => make("p.note", null, withCode(note))),
  ];
}

/* One bar for the whole call, and under it a row for each step, whose bar starts where the one before ended. */
function timeLine({ steps, kinds, time }) {
  const light = (chosen) =>
    [pieces, rows].forEach((nodes) => nodes.forEach((node, k) => node.classList.toggle("pf-lit", k === chosen)));
  const own = (step, k, style) => ({
    "data-kind": step.kind,
    style,
    onpointerenter: () => light(k),
    onpointerleave: () => light(),
  });
  const pieces = steps.map((step, k) =>
    make(
      "span",
      { ...own(step, k, `flex-grow: ${1000 * step.share}`), title: `${step.text}: ${step.time}` },
      step.share > 0.09 && `${step.kind === "nest" ? step.name : kinds[step.kind]} ${percent(step.share)}`,
    ),
  );
  let start = 0;
  const rows = steps.map((step, k) => {
    const style = `margin-left: min(${100 * start}%, 100% - 2px); width: ${100 * step.share}%`;
    start += step.share;
    return make(
      step.slowest ? "div.pf-step.pf-slowest" : "div.pf-step",
      { ...own(step, k), role: "row" },
      make(
        "span.pf-what",
        { role: "cell" },
        make(step.kind === "nest" ? "code" : "span", null, step.text),
        step.remarks.length > 0 && make("small", null, step.remarks.join(" · ")),
      ),
      make("span.pf-lane", { "aria-hidden": true }, make("i", { style })),
      make("b", { role: "cell" }, step.time),
      make("span.pf-bytes", { role: "cell", title: "Memory that it allocates" }, step.bytes),
    );
  });
  const used = Object.keys(kinds).filter((kind) => steps.some((step) => step.kind === kind));
  const key = used.map((kind) => make("span", { "data-kind": kind }, kinds[kind]));
  return make(
    "div.pf-block",
    null,
    make("h4", null, "Where the time goes", make("span.pf-key", null, key)),
    make("div.pf-whole", { role: "img", "aria-label": `The steps of ${time}, to scale` }, pieces),
    make("div.pf-steps", { role: "table", "aria-label": "Steps" }, rows),
  );
}

/* Operations a second against operations a byte, both in powers of ten. */
function roofline({ operations, traffic, arithmetic, bandwidth, memory, name }) {
  const [width, height, left, top, right, bottom] = [440, 196, 38, 10, 432, 164];
  const [intensity, ridge] = [operations / traffic, arithmetic / bandwidth];
  const log = Math.log10;
  const [x0, x1] = [Math.floor(log(Math.min(intensity / 2, ridge / 10))), Math.ceil(log(Math.max(2 * intensity, (4 * arithmetic) / memory)))];
  const y0 = Math.floor(log(Math.min(operations / 2, memory * 10 ** x0)));
  const y1 = log(Math.max(arithmetic, operations)) + 0.45;
  const x = (value) => left + ((log(value) - x0) / (x1 - x0)) * (right - left);
  const y = (value) => bottom - ((log(value) - y0) / (y1 - y0)) * (bottom - top);
  const label = (at, down, text, anchor = "middle", more = {}) =>
    drawing("text", { x: at, y: down, "text-anchor": anchor, ...more }, text);
  const path = (d, name) => drawing("path", { d, class: name });
  const roof = (rate) => `M${left} ${y(rate * 10 ** x0)}L${x(arithmetic / rate)} ${y(arithmetic)}H${right}`;
  const short = (value) => {
    const [unit, scale] = Object.entries({ T: 1e12, G: 1e9, M: 1e6, k: 1e3 }).find(([, size]) => value >= size) ?? ["", 1];
    return `${Number((value / scale).toPrecision(value / scale >= 100 ? 3 : 2))}${unit}`;
  };
  const powers = (from, to) => upTo(Math.floor(to) - from + 1).map((k) => from + k).filter((_, k, all) => all.length < 8 || k % 2 === 0).map((k) => 10 ** k);
  const ceiling = Math.min(arithmetic, bandwidth * intensity);
  const slope = (Math.atan2(y(10) - y(1), x(10) - x(1)) * 180) / Math.PI;
  const along = (rate, text, drop) =>
    label(0, drop, `${text} ${short(rate).replace(/\D*$/, " $&")}B/s`, "start", {
      transform: `translate(${left + 8} ${y(rate * 10 ** x0) + 8 * Math.tan((slope * Math.PI) / 180)}) rotate(${slope})`,
    });
  const cached = bandwidth > 1.3 * memory;
  const [across, down] = [x(intensity), y(operations)];
  const flipped = across > right - 130;
  const said = `${name} makes ${short(operations)} operations a second, at ${short(intensity)} for each byte`;
  const plot = drawing(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Roofline. ${said}.` },
    ...powers(x0, x1).flatMap((at) => [path(`M${x(at)} ${top}V${bottom}`, "pf-grid"), label(x(at), bottom + 13, short(at), at === 10 ** x1 ? "end" : "middle")]),
    ...powers(y0, y1).flatMap((at) => [path(`M${left} ${y(at)}H${right}`, "pf-grid"), label(left - 5, y(at) + 3, short(at), "end")]),
    path(`${roof(bandwidth)}V${bottom}H${left}z`, "pf-under"),
    ...(cached ? [path(roof(memory), "pf-roof pf-far"), along(memory, "memory", 12)] : []),
    path(roof(bandwidth), "pf-roof"),
    along(bandwidth, cached ? "cache" : "memory", -6),
    label(right - 3, y(arithmetic) - 6, `arithmetic ${short(arithmetic)}/s`, "end"),
    path(`M${across} ${down}V${y(ceiling)}`, "pf-gap"),
    drawing("circle", { cx: across, cy: down, r: 5.5 }, drawing("title", {}, said)),
    label(across + (flipped ? -10 : 10), down + 12, `${name}, at ${percent(operations / ceiling)} of its roof`, flipped ? "end" : "start", { class: "pf-point" }),
    label((left + right) / 2, height - 3, "operations for each byte"),
  );
  return make("div.pf-block.pf-roofline", null, make("h4", null, "Roofline", make("small", null, "operations a second")), plot);
}

function meters(title, remark, rows) {
  const row = ([name, share, text, kind]) =>
    make("div.pf-meter", { "data-kind": kind }, make("span", null, name), make("span.pf-lane", null, make("i", { style: `width: ${100 * share}%` })), make("b", null, text));
  return make("div.pf-block", null, make("h4", null, title, make("small", null, remark)), rows.map(row));
}

function nestPanels({ roofline: roof, threads, points }) {
  if (!roof) return null;
  const [visited, useful, idle] = points;
  const point = (name, count, kind) => [name, count / (visited || 1), grouped(count), kind];
  const counts = [point("visited", visited, "fixed"), point("useful", useful, "nest")];
  if (10 * idle > useful) counts.push(point("change the result", useful - idle, "gain"));
  const shown = threads.length > 8 ? [0, 1, 2, 3, threads.length - 2, threads.length - 1] : upTo(threads.length);
  const shares = shown.map((k) => [`thread ${k + 1}`, threads[k], percent(threads[k]).replace("<1", threads[k] ? "<1" : "0"), "nest"]);
  const side = [meters("Points", `of the nest for ${roof.name}`, counts), meters("Threads", "shares of its work, the busiest first", shares)];
  return make("div.pf-panels", null, roofline(roof), make("div", null, side));
}

/* Where the clipboard is closed to the page, the text is selected, so that one key copies it. */
function copyable(title, shown) {
  const code = make("pre", null, shown);
  async function copy() {
    getSelection().selectAllChildren(code);
    const done = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    if (done) getSelection().removeAllRanges();
    setText(button, done || document.execCommand("copy") ? "Copied" : "Press Ctrl-C");
    setTimeout(() => setText(button, "Copy"), 2500);
  }
  const button = make("button", { onclick: copy, "aria-label": `Copy ${title.toLowerCase()}`, "aria-live": "polite" }, "Copy");
  return make("div.pf-code", null, make("p", null, make("small", null, title), button), code);
}

function adviceList({ advice, nothing, rejected, untried }) {
  const marked = ({ cell }) => cell.map(([text, changed]) => (changed ? make("mark", null, text) : text));
  const item = (own) =>
    make(
      "div.pf-advice",
      null,
      make("p.pf-times", null, make("b", null, own.times), make("small", null, "as fast")),
      make(
        "div",
        null,
        make("p", null, withCode(own.text)),
        make(
          "div.pf-cells",
          null,
          own.setup && copyable("Python, to run once", own.setup),
          copyable("The better cell", marked(own)),
        ),
      ),
    );
  const tried = rejected.map(([text, reason]) => make("li", null, withCode(text), " ", make("i", null, reason)));
  return make(
    "div.pf-block",
    null,
    make("h4", null, "Advice", advice.length > 0 && make("small", null, "each was run, gave the same result, and won two races")),
    advice.map(item),
    nothing && make("p", null, nothing),
    tried.length > 0 && make("details", null, make("summary", null, `${tried.length} tried and dropped`), make("ul", null, tried)),
    untried && make("small", null, untried),
  );
}

OWN_TABS.profile = (data) => make("div.pf", null, profileHead(data), timeLine(data), nestPanels(data), adviceList(data));

// How a schedule runs the loops: tiles and their remainders, chunks, the flat index, reshape groups and block plans.

const SEGMENTS = 48; // more than this are drawn as one bar with a marker

/* Runs of `size` over `total` points, to scale, with a short last one hatched. */
function ruler(sizes, current, hues) {
  if (sizes.length > SEGMENTS) {
    const marker =
      given(current) &&
      make("span.now", { style: `flex: none; width: 4px; margin-left: ${(current / sizes.length) * 97}%` });
    return make("span.ruler.long", null, marker);
  }
  const piece = (size, k) => {
    const short = !hues && size < sizes[0] ? ".short" : "";
    const hue = hues ? `; --hue: var(--hue${chunkHue(k)})` : "";
    return make(`span${k === current ? ".now" : ""}${short}`, { style: `flex-grow: ${Math.max(size, 0.2)}${hue}` });
  };
  return make(`span.ruler${hues ? ".chunks" : ""}`, null, sizes.map(piece));
}

function runsOf(total, size) {
  const pieces = Math.ceil(total / size);
  return pieces > SEGMENTS ? { length: pieces } : upTo(pieces).map((k) => Math.min(size, total - k * size));
}

/* A loop's trip count, and where it stands. A tile loop also gives the points that it cuts up, and the current run. */
function progress(stage, loop, indices) {
  const sizes = loop.indices.map((index) => stage.extents[index]);
  const known = loop.indices.every((index) => given(indices[index]));
  const value = known ? loop.indices.reduce((flat, index, k) => flat * sizes[k] + indices[index], 0) : null;
  const tiles = sizes.length === 1 ? tilesOf(stage, loop.indices[0]) : [];
  const depth = loop.kind === "point" ? tiles.length : Math.max(0, tiles.indexOf(loop));
  const [first, end] = depth ? tileAround(stage, loop.indices[0], value ?? 0, depth) : [0, product(sizes)];
  const size = loop.kind === "point" ? 1 : loop.size;
  const at = known ? Math.floor((value - first) / size) : null;
  return {
    total: end - first,
    trips: Math.ceil((end - first) / size),
    at,
    from: first + at * size,
    to: Math.min(end, first + (at + 1) * size) - 1,
  };
}

function tileRow(stage, loop, indices) {
  const over = loop.indices.length > 1 ? `(${loop.indices.join(", ")})` : loop.indices[0];
  if (loop.kind === "positions") return [loop.name, null, `${over} cut by stored entries, not by coordinates`];
  const { total, trips, at, from, to } = progress(stage, loop, indices);
  const noun = loop.kind === "register" ? "register tile" : "tile";
  const rest = total % loop.size;
  const whole = Math.floor(total / loop.size);
  let text = `${over} in ${grouped(whole)} ${noun}${whole === 1 ? "" : "s"} of ${loop.size}${rest ? `, and a remainder of ${rest}` : ""}`;
  if (!whole) text = `${over} fits in one ${noun} of ${loop.size}`;
  if (given(at))
    text = `${noun} ${at + 1} of ${grouped(trips)}: ${over} = ${from} to ${to}${rest && whole && at === trips - 1 ? ", the remainder" : ""}`;
  return [loop.name, ruler(runsOf(total, loop.size), at), text];
}

/* The launch range runs over several loops at once; this spells out how one number gives them all. */
function flatRow(stage, indices) {
  const loops = stage.flat.map((name) => stage.loops.find((loop) => loop.name === name));
  if (loops.some((loop) => !loop || loop.kind === "positions")) return null;
  const parts = loops.flatMap((loop) =>
    loop.kind === "point" && loop.indices.length > 1
      ? loop.indices.map((index) => ({ name: index, trips: stage.extents[index], at: indices[index] }))
      : [{ name: loop.name, ...progress(stage, loop, indices) }],
  );
  if (parts.length < 2) return null;
  const total = product(parts.map((part) => part.trips));
  const names = parts.map((part) => part.name).join(", ");
  if (!parts.every((part) => given(part.at))) {
    return [
      "flat",
      ruler(runsOf(total, 1), null),
      `${names} run as one range of ${parts.map((part) => grouped(part.trips)).join(" × ")} = ${grouped(total)}`,
    ];
  }
  const flat = parts.reduce((sum, part) => sum * part.trips + part.at, 0);
  const sums = [];
  let rest = flat;
  for (const part of parts.slice(1).reverse()) {
    sums.push(`${part.name} = ${rest} % ${part.trips} = ${part.at}`);
    if (part === parts[1]) sums.push(`${parts[0].name} = ${rest} / ${part.trips} = ${parts[0].at}`);
    rest = Math.floor(rest / part.trips);
  }
  return ["flat", ruler(runsOf(total, 1), flat), `${flat} unravels to ${sums.join(", ")}`];
}

function chunkRow(stage, step) {
  const range = step?.touches.length ? stage.chunks[step.chunk] : null;
  const text = range
    ? `chunk ${step.chunk + 1} of ${stage.chunkCount}: iterations ${grouped(range[0])} to ${grouped(range[1] - 1)}`
    : `${stage.chunkCount} chunks of work; ${stage.races ? "an entry has the colour of the last that wrote it" : "the result is coloured by chunk"}`;
  return [
    "threads",
    ruler(
      stage.chunks.map(([begin, end]) => end - begin),
      range ? step.chunk : null,
      true,
    ),
    text,
  ];
}

function groupRow(stage, site, axis, indices) {
  const names = axis.terms.map(([index]) => index);
  const sum = (show) =>
    axis.terms.map(([index, step]) => (step === 1 ? show(index) : `${show(index)}·${step}`)).join(" + ");
  const at = coordinateAt(axis, indices);
  const sizes = names.map((index) => grouped(stage.extents[index])).join(" × ");
  const text = `${site.name}'s mode of ${grouped(axis.high + 1)} is ${sizes}: ${sum((index) => index)}`;
  const runs = ruler(runsOf(axis.high + 1, axis.terms[0][1]), indices[names[0]]);
  return [`(${names.join(", ")})`, runs, given(at) ? `${text} = ${sum((index) => indices[index])} = ${at}` : text];
}

/* The values of an index that its moving window holds, against all of them. */
function windowRow(stage, index, step) {
  const [low, high, text] = step?.windows[index] ?? [0, -1, stage.windows[index]];
  const share = (count) => `${(100 * count) / stage.extents[index]}%`;
  const style = `flex: none; min-width: 3px; width: ${share(high + 1 - low)}; margin-left: ${share(low)}`;
  return [index, make("span.ruler.long", null, low <= high && make("span.now", { style })), text];
}

function scheduleRows(stage, step) {
  const indices = step?.indices ?? {};
  const rows = stage.loops.filter((loop) => loop.kind !== "point").map((loop) => tileRow(stage, loop, indices));
  if (rows.length || stage.chunkCount > 1 || stage.loops.some((loop) => loop.indices.length > 1))
    rows.push(flatRow(stage, indices));
  if (stage.chunkCount > 1) rows.push(chunkRow(stage, step));
  rows.push(...Object.keys(stage.windows).map((index) => windowRow(stage, index, step)));
  if (stage.sharing) rows.push(["", null, stage.sharing]);
  for (const site of stage.sites)
    rows.push(...site.axes.filter((axis) => axis.group).map((axis) => groupRow(stage, site, axis, indices)));
  rows.push(...stage.blocks.map((sentence) => ["block", null, sentence]));
  return rows
    .filter(Boolean)
    .flatMap(([name, bar, text]) =>
      [make("b", null, name), bar, make(bar ? "span" : "span.wide", null, text)].filter(Boolean),
    );
}

// What a subscript does along one mode: which coordinates it reaches, and where its tiles and its sliding window lie.

/* "outside" the window, "off" its stride, or "on" it. */
function standing(axis, coordinate) {
  if (coordinate < axis.low || coordinate > axis.high) return "outside";
  const member = axis.members ? axis.members.includes(coordinate) : (coordinate - axis.low) % axis.step === axis.phase;
  return member ? "on" : "off";
}

/* The value of the axis's first index that reaches a coordinate, where there is exactly one. */
function indexAt(axis, coordinate) {
  if (!axis.terms.length || standing(axis, coordinate) !== "on") return null;
  if (axis.lookup) return axis.members?.indexOf(coordinate) ?? null;
  const value = (coordinate - axis.offset) / axis.terms[0][1];
  return axis.terms.length === 1 || (axis.group && Number.isInteger(value)) ? value + 0 : null;
}

/* The coordinate that the bound indices select, if they select one. */
function coordinateAt(axis, indices) {
  if (!axis.terms.length || !axis.terms.every(([index]) => given(indices[index]))) return null;
  if (axis.lookup) return axis.members?.[indices[axis.terms[0][0]]] ?? null;
  return axis.terms.reduce((sum, [index, step]) => sum + step * indices[index], axis.offset);
}

/* The loops that cut an index into tiles, outermost first. */
const tilesOf = (stage, index) =>
  stage.loops.filter((loop) => ["tile", "register"].includes(loop.kind) && loop.indices.join() === index);

/* The range [first, end) of an index within its first `depth` tile loops, around one of its values. */
function tileAround(stage, index, value, depth = Infinity) {
  let [first, end] = [0, stage.extents[index]];
  for (const { size } of tilesOf(stage, index).slice(0, depth)) {
    first += Math.floor((value - first) / size) * size;
    end = Math.min(end, first + size);
  }
  return [first, end];
}

/* Whether a tile or a group ends between this coordinate and the next. */
function cutAfter(stage, axis, coordinate) {
  if (coordinate < axis.low || coordinate >= axis.high || axis.lookup || !axis.terms.length) return false;
  const [index, step] = axis.terms[0];
  if (axis.group) return (coordinate + 1) % step === 0;
  const value = indexAt(axis, step > 0 ? coordinate + 1 : coordinate);
  return axis.terms.length === 1 && value > 0 && tileAround(stage, index, value, 1)[0] === value;
}

/* The coordinates [low, high] under the current tile or the sliding window; nothing if the axis has neither. */
function movingRange(stage, axis, indices, windows) {
  if (axis.lookup) return null;
  if (axis.terms.some(([index]) => windows[index])) return allowedRange(stage, axis, indices, windows);
  const kept = stage.sites.at(-1).axes.flatMap((other) => other.terms.map(([index]) => index));
  let held = axis.terms.map(([index]) => index).filter((index) => kept.includes(index));
  if (held.length === axis.terms.length || !held.length) held = axis.terms.slice(0, -1).map(([index]) => index);
  const tiled = axis.terms.length === 1 && tilesOf(stage, axis.terms[0][0]).length > 0;
  if (axis.terms.length < 2 && !tiled) return null;
  let [low, high] = [axis.offset, axis.offset];
  for (const [index, step] of axis.terms) {
    const value = indices[index];
    if (!given(value) && (tiled || held.includes(index))) return null;
    let [first, end] = held.includes(index) ? [value, value + 1] : [0, stage.extents[index]];
    if (tiled) [first, end] = tileAround(stage, index, value);
    low += Math.min(step * first, step * (end - 1));
    high += Math.max(step * first, step * (end - 1));
  }
  return [low, high];
}

/* The coordinates [low, high] that a bound allows or a scan has covered. An empty window has `high` below `low`. */
function allowedRange(stage, axis, indices, windows) {
  let [low, high] = [axis.offset, axis.offset];
  for (const [index, step] of axis.terms) {
    const value = indices[index];
    const [first, last] = windows[index] ?? (given(value) ? [value, value] : [0, stage.extents[index] - 1]);
    if (last < first) return [0, -1];
    low += Math.min(step * first, step * last);
    high += Math.max(step * first, step * last);
  }
  return [low, high];
}

/* The axis in a few characters, such as "2i+k". */
function axisName(axis) {
  if (axis.computed) return "";
  if (axis.terms.length < 2 || axis.group) return axis.terms[0]?.[0] ?? "";
  const term = ([index, step]) => `${step < 0 ? "−" : "+"}${Math.abs(step) === 1 ? "" : Math.abs(step)}${index}`;
  const offset = axis.offset ? `${axis.offset < 0 ? "−" : "+"}${Math.abs(axis.offset)}` : "";
  return axis.terms.map(term).join("").replace(/^\+/, "") + offset;
}

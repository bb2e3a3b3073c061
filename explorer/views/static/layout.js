// How large the cells are, and how the storage arrays share their lines.

const GAP = 20; // between panels, as in panes.css
const ARROW = 26;

/* A few vectors go one under another, so that their coordinates line up. */
const isList = ({ sites }) =>
  sites.length > 2 &&
  sites.length < 6 &&
  sites.slice(0, -1).every((site) => site.axes.length === 1) &&
  sites.at(-1).axes.length < 2;

/* The height of the panels when they are wrapped into lines. The workspace hangs below the result. */
function flow(panels, cell, room, stacked) {
  const sizes = panels.map((panel) => panel.measure(cell, room - ARROW - 4, stacked));
  if (panels.at(-1).role === "workspace") {
    const [[width, height], [below, extra]] = sizes.splice(-2);
    sizes.push([Math.max(width, below), height + extra]);
  }
  sizes.at(-1)[0] += ARROW;
  const listed = isList(panels[0].stage);
  let [used, line, total] = [0, 0, 0];
  for (const [width, height] of sizes) {
    if (width > room) return Infinity;
    if (listed) total += height - 10;
    else if (used + width > room) [used, line, total] = [0, 0, total + line + 30];
    [used, line] = [used + width + GAP, Math.max(line, height)];
  }
  return total + line;
}

/* The pixels of height that a cell size is worth: a pattern reads from 9 up, and values from 16, or well from 20. */
const worth = (cell) => cell * 17 + Math.min(cell, 9) * 40 + (cell >= 16 ? 150 : 0) + (cell >= 20 ? 50 : 0);

/* Chooses the cell size, and whether overviews stand above their grids or beside them. */
function fitPanels(panels, room) {
  let best = { score: -Infinity, cell: 4, stacked: true };
  for (const stacked of panels.some((panel) => panel.overview) ? [false, true] : [false]) {
    for (let cell = 28; cell >= 4; cell--) {
      const score = worth(cell) - flow(panels, cell, room, stacked) - 50 * stacked;
      if (score > best.score) best = { score, cell, stacked };
    }
  }
  flow(panels, best.cell, room, best.stacked);
  panels.forEach((panel) => (panel.node.style.width = `${Math.ceil(panel.outerWidth)}px`));
}

/* Arrays are shown whole if that takes at most two lines; otherwise they go two to a line and follow their cursors. */
function fitArrays(all, room) {
  let [lines, used] = [1, 0];
  for (const { wanted } of all) {
    if (used && used + wanted > room) [lines, used] = [lines + 1, 0];
    used += wanted + GAP;
  }
  const paired = lines > 2 && room >= 640;
  all.forEach((arrays, k) => arrays.fit(paired && !(k === all.length - 1 && k % 2 === 0) ? (room - GAP) / 2 : room));
}

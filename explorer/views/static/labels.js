// The numbers around a grid: coordinates above and to the left, and opposite them the index values of a window.

const DIGIT = 6; // the width of one, in a label

/*
As many [slot, number] labels as fit without touching: at round numbers, unless the page is folded. The one in the
`current` slot always shows.
*/
function spaced(pairs, current, cell, across, folded) {
  if (!pairs.length) return [];
  const room = across ? Math.max(...pairs.map(([, value]) => String(value).length)) * DIGIT + 4 : 11;
  const apart = Math.min(...pairs.slice(1).map(([slot], k) => slot - pairs[k][0])) * cell;
  const every = [1, 2, 5, 10, 20].find((n) => n * apart >= room) ?? 20;
  const marked = pairs.some(([slot]) => slot === current);
  const crowds = (slot) => marked && Math.abs(slot - current) * cell < room;
  const due = (slot, value) => (folded ? (slot - Math.max(current, 0)) % Math.ceil(room / cell) : value % every) === 0;
  return pairs.filter(([slot, value]) => slot === current || (due(slot, value) && !crowds(slot)));
}

/* `frame` is the facet's rectangle, and `current` has the coordinate that the loops stand at in each mode. */
function paintLabels(pen, theme, grid, facet, frame, current) {
  const { site, cell } = grid;
  const hue = theme.hue(site.link);
  const write = (text, [x, y, align], colour, bold) => {
    setFont(pen, `${bold ? 700 : 400} 9.5px ${MONO}`);
    Object.assign(pen, { fillStyle: colour, textAlign: align });
    const half = align === "center" ? (String(text).length * DIGIT) / 2 : 0; // a long number stays on the canvas
    pen.fillText(text, half ? clamp(x, half, grid.width - half) : x, y);
    pen.textAlign = "center";
  };
  const [left, right] = [frame.x - 5, frame.x + frame.width + 5];
  const [top, bottom] = [frame.y - 8, frame.y + frame.height + 10];
  const slice = grid.coordsOf(facet, 0, 0).slice(0, -2);
  const active = slice.every((c, mode) => c === current[mode]);
  if (slice.length)
    write(`[${slice.join(", ")}, :, :]`, [frame.x, top - 15, "left"], active ? hue : theme.grey(0.6), active);

  for (const mode of [grid.across, grid.down].filter(given)) {
    const axis = site.axes[mode];
    const across = mode === grid.across;
    const coords = grid.lines[mode];
    const here = active ? coords.indexOf(current[mode]) : -1;
    const fitting = (pairs) => spaced(pairs, here, cell, across, coords.at(-1) - coords[0] >= coords.length);
    const place = (slot, near) => {
      const along = (slot + 0.5) * cell;
      if (across) return [frame.x + along, near ? top : bottom, "center"];
      return [near ? left : right, frame.y + along + 0.5, near ? "right" : "left"];
    };
    for (const [slot, c] of fitting([...coords.entries()])) {
      write(c, place(slot, true), slot === here ? theme.ink : theme.grey(0.68), slot === here);
    }
    const mapped = grid.relabelled(mode);
    const values = mapped ? coords.map((c, slot) => [slot, indexAt(axis, c)]).filter(([, value]) => given(value)) : [];
    for (const [slot, value] of fitting(values)) write(value, place(slot, false), hue, slot === here);

    // An index is named at the head of its own values, or else in a corner that the other index leaves free.
    const name = axisName(axis) && axisName(axis) + (across ? "→" : "↓");
    let corner = across === mapped ? [frame.x - grid.left + 1, bottom, "left"] : [right, top, "left"];
    if (!mapped && grid.relabelled(across ? grid.down : grid.across)) corner = [frame.x - grid.left + 1, top, "left"];
    if (facet === 0) write(name, corner, hue, true);
  }
}

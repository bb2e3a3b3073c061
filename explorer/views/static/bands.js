// The band or triangle that a stage's bounds leave of an operand. Each edge is an `Edge` of windows.py.

/* Whether the box of cells from `low` to `high` reaches the inner side of every edge. */
function inBand({ band }, low, high = low) {
  return band.every(([terms, start, stop]) => {
    let [least, most] = [0, 0];
    for (const [mode, step, offset, stride] of terms) {
      const ends = [low[mode], high[mode]].map((c) => (step * (c - offset)) / stride);
      least += Math.min(...ends);
      most += Math.max(...ends);
    }
    return (!given(start) || start <= most) && (!given(stop) || least <= stop - 1);
  });
}

/* A wash behind the band's cells, and the steps of its outline. */
function paintBand(pen, hue, { cells, cell: size }) {
  const places = new Map(cells.map(({ x, y, place }) => [`${x},${y}`, place]));
  const inside = cells.filter(({ place }) => place === "on" || place === "off");
  const beyond = (x, y) => places.get(`${x},${y}`) === "beyond";
  pen.beginPath();
  for (const { x, y } of inside) pen.rect(x, y, size, size);
  pen.globalCompositeOperation = "destination-over";
  fill(pen, tint(hue, 0.09));
  pen.globalCompositeOperation = "source-over";
  pen.beginPath();
  for (const { x, y } of inside) {
    if (beyond(x - size, y)) segment(pen, x, y, x, y + size);
    if (beyond(x + size, y)) segment(pen, x + size, y, x + size, y + size);
    if (beyond(x, y - size)) segment(pen, x, y, x + size, y);
    if (beyond(x, y + size)) segment(pen, x, y + size, x + size, y + size);
  }
  stroke(pen, tint(hue, 0.6), 1.2);
}

/* The part of an overview that lies outside the band, as runs of whole pixels. */
function beyondBand({ site, tensor, grid, width, height }) {
  const path = new Path2D();
  const outside = (x, y) => {
    const [low, high] = [tensor.shape.map(() => 0), tensor.shape.map((size) => size - 1)];
    for (const [mode, at, length] of [[grid.across, x, width], [grid.down, y, height]].filter(([mode]) => given(mode))) {
      low[mode] = Math.floor((at / length) * tensor.shape[mode]);
      high[mode] = Math.ceil(((at + 1) / length) * tensor.shape[mode]) - 1;
    }
    return !inBand(site, low, high);
  };
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const from = x;
      while (x < width && outside(x, y)) x++;
      if (x > from) path.rect(from, y, x - from, 1);
    }
  }
  return path;
}

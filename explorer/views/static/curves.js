// A number that a loop updates, against the turn. Places are percentages, so a plot fits any width with no script.

class Curve {
  /* `onTurn(loop, turn)` hears of a click. */
  constructor(curve, onTurn) {
    this.curve = curve;
    const { points, turns } = curve;
    const [x, y] = [(turn) => (100 * turn) / turns, (height) => 100 * (1 - height)];
    this.place = (turn, height) => `left: ${x(turn)}%; top: ${y(height)}%`;
    const joined = (k) => given(points[k]?.[1]);
    const path = points.map(([turn, height], k) => (joined(k) ? `${joined(k - 1) ? "L" : "M"}${x(turn)} ${y(height)}h0` : ""));
    const line = drawing(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
      ...curve.ticks.map(([height]) => drawing("path", { class: "rule", d: `M0 ${y(height)}H100` })),
      drawing("path", { class: "trend", d: path.join("") }),
    );
    const traced = points.filter(([turn, height]) => given(height) && curve.checked.includes(turn));
    const nearest = (event) => {
      const { left, width } = this.area.getBoundingClientRect();
      return this.near((turns * (event.clientX - left)) / width);
    };
    this.cursor = make("span.cursor");
    this.area = make(
      "div.area",
      {
        onpointermove: (event) => this.point(nearest(event)),
        onpointerleave: () => this.point(this.resting),
        onclick: (event) => onTurn(curve.loop, nearest(event)[0]),
      },
      this.cursor,
      line,
      traced.map(([turn, height]) => make("span.dot", { style: this.place(turn, height) })),
      curve.strays.map(([turn, height]) => make("span.stray", { style: this.place(turn, height) })),
    );
    const widest = Math.max(0, ...curve.ticks.map(([, label]) => label.length));
    const ticks = curve.ticks.map(([height, label]) => make("span", { style: `top: ${y(height)}%` }, label));
    [this.value, this.when] = [make("span.value"), make("small.when")];
    const strays = [...new Set(points.filter(([, height]) => !given(height)).map(([, , text]) => `○\u00a0${text}`))];
    const remarks = [curve.log && "log\u00a0scale", points.length < turns && "sampled", ...strays].filter(Boolean);
    const summary = `${curve.name} against the turn, from ${points[0][2]} to ${points.at(-1)[2]}`;
    this.node = make(
      "figure.curve",
      { role: "img", "aria-label": summary },
      make("div.title", null, make("b", null, curve.name), this.value, this.when),
      make("div.ticks", { style: `width: ${widest}ch` }, ticks),
      this.area,
      make("div.scale", null, [0, remarks.join(", "), grouped(turns)].map((text) => make("span", null, text))),
    );
    this.point();
  }

  near(turn) {
    return this.curve.points.reduce((a, b) => (Math.abs(b[0] - turn) < Math.abs(a[0] - turn) ? b : a));
  }

  /* Follows the walk's turn. */
  rest(stop) {
    this.resting = stop?.turn && stop.loop === this.curve.loop ? this.near(stop.turn) : undefined;
    this.point(this.resting);
  }

  /* Reads out a point; with none, the last. */
  point(point) {
    const [turn, , text] = point ?? this.curve.points.at(-1);
    setText(this.value, `= ${text}`);
    setText(this.when, turn ? `turn ${grouped(turn)}` : "at the start");
    this.cursor.hidden = !point;
    this.cursor.style.left = `${(100 * turn) / this.curve.turns}%`;
  }
}

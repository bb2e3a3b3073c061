// Play, step and scrub, over a timeline with one tick for each step.

const ICONS = {
  play: "M2.5 1l8 5-8 5z",
  pause: "M2 1h3v10H2zM7 1h3v10H7z",
  back: "M2 2h1.5v8H2zM10 2v8L4 6z",
  on: "M8.5 2H10v8H8.5zM2 2v8l6-4z",
};
const TICKS = { start: [2, 22], copy: [2, 22], read: [4, 9], write: [16, 7], gather: [16, 3] }; // top and height
const STEPS_PER_SECOND = 1.6;

class Transport {
  constructor(owner) {
    const { walk } = owner;
    Object.assign(this, { owner, timer: null });
    const move = (where) => () => owner.jump(where(owner.at));
    this.keys = {
      ArrowLeft: move((at) => Math.max(0, at - 1)),
      ArrowRight: move((at) => (at + 1) % (walk.length + 1)),
      Home: move(() => 0),
      End: move(() => walk.length),
      w: move((at) => walk.nextWrite(at)),
      r: move((at) => walk.nextRow(at)),
      t: () => owner.turns.next(),
      " ": () => (this.timer ? this.pause() : this.play()),
    };
    const button = (label, key, hint, content) =>
      make("button", { "aria-label": label, title: `${label} (${hint})`, onclick: this.keys[key] }, content);
    this.toggle = make("button.play", { title: "Play or pause (Space)", onclick: this.keys[" "] });
    this.ticks = make("canvas", { "aria-hidden": true });
    this.slider = make("input", {
      type: "range",
      min: 0,
      max: walk.length,
      "aria-label": "Step",
      oninput: () => owner.jump(this.slider.valueAsNumber),
    });
    this.track = make("div.track", null, this.ticks, this.slider);
    this.place = make("span.place", { style: `min-width: ${2 * grouped(walk.length).length + 3}ch` });
    this.speed = make(
      "select",
      { "aria-label": "Speed", title: "Speed" },
      [1, 3, 10, 40].map((times) => make("option", { value: times }, `${times}×`)),
    );
    this.speed.value = walk.length > 400 ? 10 : walk.length > 80 ? 3 : 1;
    this.node = make(
      "div.transport",
      { role: "group", "aria-label": "Walk controls" },
      this.toggle,
      make(
        "span.pair",
        null,
        button("Previous step", "ArrowLeft", "←", icon(ICONS.back)),
        button("Next step", "ArrowRight", "→", icon(ICONS.on)),
      ),
      this.track,
      this.place,
      make("span.pair", null, button("Next write", "w", "W", "Next write"), button("Next row", "r", "R", "Next row")),
      this.speed,
    );
    this.pause();
  }

  play() {
    const { owner } = this;
    const advance = () => {
      if (!this.node.isConnected || owner.at >= owner.walk.length) return this.pause();
      owner.go(owner.at + 1);
      wait();
    };
    const wait = () =>
      (this.timer = setTimeout(advance, owner.at < owner.walk.length ? 1000 / STEPS_PER_SECOND / this.speed.value : 0));
    this.toggle.replaceChildren(icon(ICONS.pause), "Pause");
    owner.go(owner.at % owner.walk.length);
    wait();
  }

  pause() {
    if (this.timer === null && this.toggle.firstChild) return;
    clearTimeout(this.timer);
    this.timer = null;
    this.toggle.replaceChildren(icon(ICONS.play), "Play");
  }

  /* Reads rise above the line and writes hang below it; what the kernel only passes over is a stub. */
  fit(theme) {
    const { walk } = this.owner;
    const width = this.track.clientWidth;
    const pen = surface(this.ticks, width, 26);
    const pitch = (width - 8) / walk.length;
    const thickness = clamp(pitch - 1.5, Math.min(1, pitch * 2), 5);
    pen.fillStyle = theme.grey(0.25);
    pen.fillRect(2, 14, width - 4, 1);
    for (const step of walk.steps) {
      let [top, height] = TICKS[step.kind] ?? [10, 3];
      if (step.kind === "read" && pitch < 3) {
        const lanes = Math.min(walk.stages[step.stage].sites.length - 1, 3); // crowded colours would run together
        [top, height] = [1 + ((step.touches[0].site % lanes) * 9) / lanes, 9 / lanes - 0.5];
      }
      const wide = step.touches.length ? thickness : 1;
      pen.fillStyle = step.touches.length
        ? tint(theme.hue(walk.linkOf(step)), step.kind in TICKS ? 0.85 : 0.45)
        : theme.grey(0.4);
      pen.fillRect(4 + step.at * pitch - wide / 2, top, wide, height);
    }
    for (const { at } of walk.steps.filter((step) => step.kind === "gap")) {
      pen.clearRect(at * pitch, 0, 8, 26);
      pen.beginPath();
      for (const x of [0.5, 4.5]) segment(pen, at * pitch + x, 21, at * pitch + x + 3, 7);
      stroke(pen, theme.grey(0.7), 1);
    }
  }

  paint(at) {
    const { length } = this.owner.walk;
    const text = at === length ? "end" : `${grouped(at)} / ${grouped(length - 1)}`;
    this.slider.value = at;
    this.slider.setAttribute("aria-valuetext", text);
    setText(this.place, text);
  }
}

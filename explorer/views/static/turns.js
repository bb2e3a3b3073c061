// The walk's control for the turn, and the tags that say what planning across statements did.

/* One tag for each kind of remark, with its sentences as the title. */
function remarkTags(remarks) {
  const texts = (kind) => remarks.filter((remark) => remark.kind === kind).map((remark) => remark.text);
  const kinds = [...new Set(remarks.map((remark) => remark.kind))];
  return kinds.map((kind) => make("span.tag", { "data-kind": kind, title: texts(kind).join("\n") }, kind));
}

/* A stop is a run of stages: one turn of an outermost loop, or what comes before, between or after loops. */
class Turns {
  constructor(owner) {
    Object.assign(this, { owner, stops: owner.walk.turns });
    this.buttons = this.stops.map((stop) =>
      make(
        "button",
        { "aria-label": stop.turn ? `Turn ${stop.label}` : `${stop.label} the turns`, onclick: () => this.go(stop) },
        stop.label,
      ),
    );
    const parts = this.stops.map((stop, k) => {
      const next = this.stops[k + 1];
      const goesOn = next?.turn && next.loop === stop.loop;
      const gap = stop.turn && stop.turn + 1 < (goesOn ? next.turn : stop.of + 1);
      const total = stop.turn && !goesOn && make("small", null, `of ${grouped(stop.of)}`);
      return [this.buttons[k], gap && make("span.skipped", { title: "These turns were not traced" }, "…"), total];
    });
    const label = make("span.label", { title: "Next turn (T)" }, "Turn");
    this.node = this.stops.length > 0 && make("div.turns", { role: "group", "aria-label": "Turns" }, label, parts);
  }

  of(stage) {
    const number = this.owner.walk.stages.indexOf(stage);
    return this.stops.find((stop) => stop.stages.includes(number));
  }

  /* To the end of the same stage in that turn, so that turns can be compared; or else to its first step. */
  go(stop) {
    const stages = stop.stages.map((k) => this.owner.walk.stages[k]);
    const same = stages.find((stage) => stage.title === this.owner.stage?.title);
    this.owner.jump(same ? same.last : stages[0].first);
  }

  next() {
    if (this.node) this.go(this.stops[(this.stops.indexOf(this.of(this.owner.stage)) + 1) % this.stops.length]);
  }

  /* To the traced turn of a loop that is nearest to this one. */
  approach(loop, turn) {
    const own = this.stops.filter((stop) => stop.loop === loop);
    if (own.length) this.go(own.reduce((a, b) => (Math.abs(b.turn - turn) < Math.abs(a.turn - turn) ? b : a)));
  }

  paint(stop) {
    this.buttons.forEach((button, k) => button.setAttribute("aria-current", this.stops[k] === stop));
  }
}

// A toy cache, fed with the walk's reads and writes of values. It is the model of cache.py, run up to the current step.

const CACHE_CHOICES = {
  lines: ["Lines", [2, 4, 8, 12, 16, 32, 64]],
  size: ["Entries a line", [1, 2, 4, 8, 16]],
  ways: ["Ways", [1, 2, 4, 8, 0]],
};

/* Where an entry lies in its array: by the strides of a dense one, or as the position of a sparse one's value. */
function addressOf(tensor, coords, trail) {
  if (!coords.length || !coords.every(given)) return undefined;
  return tensor.sparse ? trail?.at(-1) : coords.reduce((sum, c, mode) => sum + c * tensor.strides[mode], 0);
}

class Cache {
  constructor(owner) {
    const { cache } = owner.walk;
    Object.assign(this, { owner, on: Boolean(cache), shape: { lines: 16, size: 4, ways: 0, ...cache } });
    this.toggle = make("button.cache-toggle", { onclick: () => this.share(!this.on, {}) }, "Cache model");
    this.choices = Object.keys(CACHE_CHOICES).map((name) =>
      make("select", { onchange: (event) => this.share(true, { [name]: Number(event.target.value) }) }),
    );
    const labels = Object.values(CACHE_CHOICES).map(([title], k) => make("label", null, title, this.choices[k]));
    [this.slots, this.scores, this.remark] = [make("div.slots"), make("div.scores"), make("small")];
    this.node = make("div.cache", { role: "group", "aria-label": "Cache model" }, make("div.choices", null, labels), this.slots, this.scores, this.remark);
    this.choose(this.on, {});
  }

  /* Cards that stand side by side have one cache between them, so that their counts can be compared. */
  share(on, change) {
    const shape = { ...this.shape, ...change };
    const hosts = [...(this.node.getRootNode().host?.parentElement.children ?? [])];
    for (const own of new Set([this.owner, ...hosts.map((host) => host.tensorCard?.stepper).filter(Boolean)])) {
      own.cache.choose(on, shape);
      own.paint();
    }
  }

  choose(on, change) {
    const shape = Object.assign(this.shape, change);
    if (shape.lines % shape.ways || shape.ways === shape.lines) shape.ways = 0;
    Object.entries(CACHE_CHOICES).forEach(([name, [, usual]], k) => {
      const values = usual.includes(shape[name]) ? usual : [shape[name], ...usual];
      const possible = values.filter((value) => name !== "ways" || !value || (value < shape.lines && shape.lines % value === 0));
      this.choices[k].replaceChildren(...possible.map((value) => make("option", { value }, value || "all")));
      this.choices[k].value = shape[name];
    });
    [this.on, this.node.hidden] = [on, !on];
    this.toggle.setAttribute("aria-pressed", on);
  }

  /* Each set lists its lines, the least recently used first. A line keeps its slot until it is thrown out. */
  run({ stage, at }) {
    const { walk } = this.owner;
    const { lines, size } = this.shape;
    const ways = this.shape.ways || lines;
    const sets = upTo(lines / ways).map(() => []);
    const scores = new Map(stage.sites.filter((site) => site.axes.length).map((site) => [site.tensor, { site, hits: 0, misses: 0 }]));
    [this.places, this.last] = [new Map(), null];
    for (const step of walk.steps.slice(stage.first, stage.last + 1)) {
      if (step.kind === "gap" && step.at <= at) sets.forEach((set) => (set.length = 0));
      if (step.kind !== "read" && step.kind !== "write") continue;
      const [{ site, coords, trail, key }] = step.touches;
      const { tensor } = stage.sites[site];
      const address = addressOf(walk.tensors[tensor], coords, trail);
      if (!given(address)) continue;
      this.places.set(`${tensor} ${key}`, address);
      if (step.at > at) continue;
      const line = Math.floor(address / size);
      const number = ((line % sets.length) + sets.length) % sets.length;
      const set = sets[number];
      const found = set.findIndex((held) => held.tensor === tensor && held.line === line);
      const slot = found >= 0 ? set.splice(found, 1)[0].slot : set.length < ways ? number * ways + set.length : set.shift().slot;
      set.push({ tensor, line, slot });
      scores.get(tensor)[found >= 0 ? "hits" : "misses"]++;
      if (step.at === at) this.last = { slot, hit: found >= 0 };
    }
    this.resident = new Set(sets.flat().map(({ tensor, line }) => `${tensor} ${line}`));
    return { held: new Map(sets.flat().map((own) => [own.slot, own])), scores, ways };
  }

  holds(site, { coords, key }) {
    if (!this.on) return false;
    const tensor = this.owner.walk.tensors[site.tensor];
    const address = tensor.sparse ? this.places.get(`${site.tensor} ${key}`) : addressOf(tensor, coords);
    return this.resident.has(`${site.tensor} ${Math.floor(address / this.shape.size)}`);
  }

  paint(moment) {
    if (!this.on) return;
    const { held, scores, ways } = this.run(moment);
    const { lines, size } = this.shape;
    const slot = (k) => {
      const own = held.get(k);
      if (!own) return make("span.slot.empty");
      const { name, link } = scores.get(own.tensor).site;
      const now = this.last?.slot === k ? (this.last.hit ? ".hit" : ".miss") : "";
      const title = `${name}: the entries at ${own.line * size} to ${own.line * size + size - 1} in its array`;
      return make(`span.slot${now}`, { ...linked(link), title }, now ? now.slice(1) : `${name.slice(0, 3)} ${own.line}`);
    };
    this.slots.replaceChildren(...upTo(lines / ways).map((set) => make("span", null, upTo(ways).map((k) => slot(set * ways + k)))));
    const score = ({ site, hits, misses }) =>
      make(
        "p",
        { ...linked(site.link), "data-name": site.name },
        make("b", null, site.name),
        make("span.split", null, make("i", { style: `flex-grow: ${misses}` }), make("i", { style: `flex-grow: ${hits}` })),
        make("span", null, make("b", null, grouped(misses)), misses === 1 ? " miss, " : " misses, ", grouped(hits), hits === 1 ? " hit" : " hits"),
      );
    this.scores.replaceChildren(...[...scores.values()].map(score));
    const cut = moment.stage.cut ? " The walk is cut: only the steps that it shows count, and a gap empties the cache." : "";
    setText(this.remark, `A model, not your processor: it holds values only, drops the line used longest ago, and starts each stage empty. Amber cells are in it.${cut}`);
  }
}

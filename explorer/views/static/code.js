// Highlighted source. In the walk, a line of C that has steps is a button that jumps to its next one.

const LINE = 17; // the height of one, as in card.css

/* `linkOf(word)` gives the access that an identifier belongs to, if any. */
function codeLine(tokens, number, linkOf = () => null) {
  const indent = tokens.length ? tokens[0][1].match(/^ */)[0].length : 0;
  const pieces = tokens.map(([kind, text], k) => {
    if (k === 0) text = text.slice(indent);
    const link = kind === "name" ? linkOf(text) : null;
    if (given(link)) return make("span.own", linked(link), text);
    return kind && kind !== "name" ? make(`span.${kind}`, null, text) : text;
  });
  const source = make("span.source", { style: `padding-left: ${indent + 4}ch` }, pieces);
  return make("div.line", null, make("span.gutter", null, number), source);
}

function listing(lines, label) {
  return make(
    "div.code.full",
    { tabindex: 0, role: "region", "aria-label": label },
    lines.map((tokens, k) => codeLine(tokens, k + 1)),
  );
}

class Code {
  constructor(owner, stage, lines) {
    const steps = owner.walk.steps.slice(stage.first, stage.last + 1).filter((step) => step.touches.length);
    const users = new Map();
    for (const step of steps) {
      if (!users.has(step.line)) users.set(step.line, new Set());
      for (const touch of step.touches) users.get(step.line).add(stage.sites[touch.site]);
    }
    const probed = [...users.keys()];
    const first = Math.max(1, Math.min(stage.lines[0], ...probed));
    const last = Math.min(lines.length, Math.max(stage.lines[1], ...probed));
    this.lines = new Map();
    for (let number = first; number <= last; number++) {
      const sites = [...(users.get(number) ?? [])];
      const node = codeLine(lines[number - 1], number, (word) => siteNamed(word, sites, stage)?.link);
      if (sites.length) {
        const jump = () =>
          owner.seek((step) => step.line === number && owner.walk.stages[step.stage] === stage && step.touches.length);
        node.append(
          make("button.hits", {
            "aria-label": `Jump to line ${number}`,
            title: "Steps shown on this line so far",
          }),
        );
        node.addEventListener("click", jump);
        node.dataset.link = sites.map((site) => site.link).join(" ");
        node.classList.add("probed");
      }
      this.lines.set(number, node);
    }
    this.middle = probed.length ? probed.sort((a, b) => a - b)[probed.length >> 1] : first;
    this.node = make("div.code", { tabindex: 0, role: "region", "aria-label": "The C of this stage" }, [
      ...this.lines.values(),
    ]);
    this.node.hidden = !this.lines.size || stage.kind === "copy";
  }

  paint(moment, link) {
    const line = moment.step?.touches.length ? moment.step.line : null;
    for (const [number, node] of this.lines) {
      node.classList.toggle("now", number === line);
      if (number === line) node.style.setProperty("--hue", `var(--hue${hueOf(link)})`);
      if (node.dataset.link) setText(node.lastChild, `×${grouped(moment.hits.get(number) ?? 0)}`);
    }
  }

  /* Scrolls a line into view, or with none the middle of the work. It asks for a layout, so it comes last in a step. */
  follow(line) {
    const node = this.lines.get(line ?? this.middle);
    if (!node || node === this.followed) return;
    const [top, seen] = [node.offsetTop, this.node.scrollTop];
    const hidden = top < seen + LINE || top + node.offsetHeight > seen + this.node.clientHeight - LINE;
    if (!line || hidden) this.node.scrollTop = top - 4 * LINE;
    this.followed = node;
  }
}

/*
The access behind an identifier: an array or bound such as `A_crd`, or a cursor such as `pA`, `jA` or `has_A`. Of
several accesses to one tensor it is the line's own, if the line has just one.
*/
function siteNamed(word, ofLine, stage) {
  const prefixes = ["", "p", "has_", ...stage.indices];
  const owns = ({ name }) =>
    prefixes.some((p) => word.startsWith(p + name) && /^\d*(_|$)/.test(word.slice((p + name).length)));
  const owners = stage.indices.includes(word) ? [] : stage.sites.filter(owns);
  const longest = owners.filter((site) => owners.every((other) => other.name.length <= site.name.length));
  const near = longest.length > 1 ? longest.filter((site) => ofLine.includes(site)) : longest;
  return near.length === 1 ? near[0] : null;
}

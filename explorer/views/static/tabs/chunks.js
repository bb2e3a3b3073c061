// The Chunks tab: each tensor's grid of chunks, the window on it, and what one block holds.

function chunkBox(kind, [x, y, width, height]) {
  return drawing("rect", { class: kind, x, y, width: Math.max(width, 1.5), height: Math.max(height, 1.5) });
}

/* A tensor's figure, and the group that takes a block's boxes. */
function chunkGrid({ name, link, shape, down, across, cells, windows, caption }, onPoint) {
  const [width, height] = [across.at(-1), down.at(-1)];
  const cell = ([r, c]) => chunkBox("touched", [across[c], down[r], across[c + 1] - across[c], down[r + 1] - down[r]]);
  const seams = [...across.slice(1, -1).map((x) => `M${x} 0V${height}`), ...down.slice(1, -1).map((y) => `M0 ${y}H${width}`)];
  const held = drawing("g", {});
  const label = `${name}, ${shape}: ${caption}`;
  const picture = drawing(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    chunkBox("whole", [0, 0, width, height]),
    ...cells.map(cell),
    held,
    drawing("path", { class: "seams", d: seams.join("") }),
    ...windows.map((box) => chunkBox("window", box)),
  );
  picture.addEventListener("pointermove", (event) => {
    const { left, top } = picture.getBoundingClientRect();
    onPoint(event.clientX - left, event.clientY - top);
  });
  const heading = make("figcaption", null, make("b", null, name), " ", make("small", null, shape));
  return [make("figure", linked(link), heading, picture, make("small", null, caption)), held];
}

function chunkStage({ title, details, tensors, blocks, walked, walks }) {
  const [heading, where, mark] = [make("b"), make("span"), make("small")];
  const slider = make("input", { type: "range", min: 0, max: blocks.length - 1, "aria-label": "Block" });
  const holds = (number, x, y) => (block) =>
    block.boxes[number].some(([left, top, w, h]) => left <= x && x <= left + w && top <= y && y <= top + h);
  const grids = tensors.map((tensor, number) =>
    chunkGrid(tensor, (x, y) => {
      const found = blocks.findIndex(holds(number, x, y));
      if (found >= 0 && !holds(number, x, y)(blocks[slider.value])) choose(found);
    }),
  );

  function choose(at) {
    slider.value = at;
    grids.forEach(([, held], k) => held.replaceChildren(...blocks[at].boxes[k].map((box) => chunkBox("held", box))));
    setText(heading, blocks[at].title);
    setText(where, blocks[at].where);
    setText(mark, walks && at === walked ? "The walk takes this block. Its coordinates count from the solid parts' corners." : "");
  }

  slider.addEventListener("input", () => choose(Number(slider.value)));
  slider.addEventListener("keydown", (event) => event.stopPropagation());
  slider.hidden = blocks.length < 2;
  if (blocks.length) choose(walked);
  const figures = grids.map(([figure]) => figure);
  return make(
    "div.chunk-stage",
    null,
    make("p.chunk-title", null, title),
    make("div.chunk-grids", null, figures.slice(0, -1), figures.length > 1 && make("span.chunk-arrow", null, "→"), figures.at(-1)),
    blocks.length > 0 && make("div.chunk-block", null, slider, heading, where, mark),
    make("ul", null, details.map((line) => make("li", null, line))),
  );
}

OWN_TABS.chunks = ({ stages, more }) => {
  const key = (kind, text) => make("span", null, make(`i.${kind}`), text);
  const keys = [key("window", "the window"), key("touched", "chunks that it touches"), key("held", "what one block holds")];
  const rest = more > 0 && make("span", null, `The plan has ${more} more ${more === 1 ? "stage" : "stages"}.`);
  return [stages.map(chunkStage), make("p.chunk-key", null, keys, rest)].flat();
};

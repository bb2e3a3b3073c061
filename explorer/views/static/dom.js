// Small tools for building the card. Text only ever enters the page as text nodes.

/* `make("div.a.b", {title: "…", onclick}, children…)`; a child may be a node, a string, a list, or nothing. */
function make(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(properties || {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  node.append(...children.flat(3).filter((child) => child || child === 0));
  return node;
}

/* An SVG element. */
function drawing(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const icon = (d) => drawing("svg", { viewBox: "0 0 12 12", "aria-hidden": true }, drawing("path", { d }));

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function setFont(pen, font) {
  if (pen.lastFont !== font) pen.font = pen.lastFont = font; // setting one is slow
}

/* Gives a canvas this size in CSS pixels, and returns its context, cleared and sharp on any screen. */
function surface(canvas, width, height) {
  const scale = Math.max(1, window.devicePixelRatio || 1);
  const [across, down] = [Math.round(width * scale), Math.round(height * scale)];
  if (canvas.width !== across || canvas.height !== down || !canvas.style.width) {
    Object.assign(canvas, { width: across, height: down });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const pen = canvas.getContext("2d", { willReadFrequently: true }); // small canvases draw sooner without the GPU
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  pen.clearRect(0, 0, width, height);
  pen.lastFont = null;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  return pen;
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const upTo = (length) => Array.from({ length }, (_, k) => k);
const product = (sizes) => sizes.reduce((a, b) => a * b, 1);
const given = (value) => value !== null && value !== undefined;
const grouped = (number) => String(number).replace(/\B(?=(\d{3})+$)/g, ",");

/* The coordinates of a row-major offset in a box. */
function unravel(offset, sizes) {
  const coords = [];
  for (let mode = sizes.length - 1; mode >= 0; mode--) {
    coords[mode] = offset % sizes[mode];
    offset = Math.floor(offset / sizes[mode]);
  }
  return coords;
}

const UNITS = { k: 1e3, M: 1e6, G: 1e9 };

/* A number's text in at most `room` characters, to two digits or more; an ellipsis if it cannot be said in so few. */
function shorten(text, room) {
  if (text === "True" || text === "False") return text[0];
  if (text.length <= room) return text;
  if (!Number.isFinite(Number(text))) return "…";
  const forms = [3, 2].flatMap((digits) => {
    const value = Number(Number(text).toPrecision(digits));
    const units = Object.entries(UNITS).filter(([, scale]) => scale <= Math.abs(value) && Math.abs(value) < 1000 * scale);
    const scaled = units.map(([unit, scale]) => value / scale + unit);
    return [String(value).replace(/^(-?)0\./, "$1."), ...scaled, value.toExponential().replace("+", "")];
  });
  return forms.find((form) => form.length <= room) ?? "…";
}

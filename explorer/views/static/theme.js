// Colours. The card takes its ink and paper from the notebook, and picks the hues that suit them.

const HUES = {
  light: ["#0f8065", "#2563d9", "#c75a08", "#8b46d6", "#c92f7b", "#0a7f9e", "#827300", "#a14b3b"],
  dark: ["#3fcfa4", "#6ea8ff", "#ffa45c", "#c49bff", "#ff86bd", "#52cbe8", "#d6c54e", "#f0988a"],
};
const MONO = 'ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace';
const SANS = 'system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif';

/* The first hue is the result's; the operands share the rest. */
function hueOf(link) {
  const place = link % 1000;
  return place === 0 ? 0 : 1 + ((place - 1) % (HUES.light.length - 1));
}

/* The attributes that colour an element as an access, and light it up with the others of that access. */
const linked = (link) => ({ "data-link": link, style: `--hue: var(--hue${hueOf(link)})` });

class Theme {
  constructor(frame) {
    this.frame = frame;
    this.read();
  }

  /* Returns whether the colours have changed. */
  read() {
    const style = getComputedStyle(this.frame);
    const [ink, paper] = [style.color || "rgb(33, 33, 33)", style.backgroundColor || "rgb(255, 255, 255)"];
    if (ink === this.ink && paper === this.paper) return false;
    const [red, green, blue] = ink.match(/[\d.]+/g).map(Number);
    const dark = red + green + blue > 384;
    Object.assign(this, { ink, paper, hues: dark ? HUES.dark : HUES.light, rgb: `${red}, ${green}, ${blue}` });
    this.frame.classList.toggle("dark", dark);
    this.hues.forEach((hue, k) => this.frame.style.setProperty(`--hue${k}`, hue));
    return true;
  }

  hue(link) {
    return this.hues[hueOf(link)];
  }

  grey(opacity) {
    return `rgba(${this.rgb}, ${opacity})`;
  }
}

const tint = (hue, opacity) =>
  hue +
  Math.round(opacity * 255)
    .toString(16)
    .padStart(2, "0");

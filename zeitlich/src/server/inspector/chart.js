// Tokens and time of every turn at a glance. A click goes to the turn.

import { h } from "./dom.js";
import { count, duration, inputOf } from "./format.js";

const WIDEST_BAR = 36;

/** @typedef {import("./history.js").Turn} Turn */
/** @typedef {{name: string, colour: string, of: (turn: Turn) => number}} Series */

/** @type {{title: string, format: (value: number) => string, series: Series[]}[]} */
const PLOTS = [
  {
    title: "Tokens per turn",
    format: count,
    series: [
      { name: "cached", colour: "--faint", of: (turn) => turn.usage.cache_read_tokens },
      { name: "input", colour: "--soft", of: (turn) => inputOf(turn.usage) - turn.usage.cache_read_tokens },
      { name: "output", colour: "--accent", of: (turn) => turn.usage.output_tokens },
    ],
  },
  {
    title: "Time per turn",
    format: duration,
    series: [
      { name: "model", colour: "--soft", of: (turn) => turn.modelMs },
      { name: "tools", colour: "--teal", of: (turn) => turn.toolMs },
    ],
  },
];

/**
 * @param {(typeof PLOTS)[number]} plot
 * @param {() => Turn[]} turns
 * @param {(turn: Turn) => void} go
 */
function figure({ title, format, series }, turns, go) {
  const canvas = h("canvas", { role: "img", ariaLabel: title });
  const [scale, legend] = [h("span", "scale"), h("div", "legend")];
  const total = (/** @type {Turn} */ turn) => series.reduce((sum, { of }) => sum + of(turn), 0);
  const step = () => Math.min(WIDEST_BAR, canvas.clientWidth / turns().length);
  const indexAt = (/** @type {MouseEvent} */ event) => Math.floor(event.offsetX / step());
  /** @type {number | undefined} */
  let pointedAt;

  const draw = () => {
    const [all, pen, ratio] = [turns(), canvas.getContext("2d"), devicePixelRatio];
    const [highest, turn] = [all.reduce((most, it) => Math.max(most, total(it)), 0), all[pointedAt ?? -1]];
    scale.textContent = turn ? `turn ${turn.number}` : `up to ${format(highest)}`;
    const keys = series.map(({ name, colour, of }) => {
      const swatch = h("i", "");
      swatch.style.background = `var(${colour})`;
      return h("span", "", swatch, turn ? `${format(of(turn))} ${name}` : name);
    });
    legend.replaceChildren(...keys);
    [canvas.width, canvas.height] = [canvas.clientWidth * ratio, canvas.clientHeight * ratio];
    if (!pen) return;
    const [width, style] = [step() * ratio, getComputedStyle(canvas)];
    const colours = series.map(({ colour }) => style.getPropertyValue(colour));
    for (const [index, it] of all.entries()) {
      let top = canvas.height;
      pen.globalAlpha = turn && turn !== it && width > 4 ? 0.5 : 1;
      for (const [nth, { of }] of series.entries()) {
        const height = of(it) && Math.max(ratio, (of(it) / highest) * (canvas.height - 2 * ratio));
        top -= height;
        pen.fillStyle = colours[nth];
        pen.fillRect(Math.floor(index * width), top, Math.ceil(width > 4 ? width * 0.8 : width), height);
      }
    }
  };
  canvas.onmousemove = (event) => {
    pointedAt = indexAt(event);
    draw();
  };
  canvas.onmouseleave = () => {
    pointedAt = undefined;
    draw();
  };
  canvas.onclick = (event) => {
    const turn = turns()[indexAt(event)];
    if (turn) go(turn);
  };
  new ResizeObserver(draw).observe(canvas);
  return { element: h("section", "chart", h("h2", "", title, scale), canvas, legend), draw };
}

/**
 * @param {() => Turn[]} turns
 * @param {(turn: Turn) => void} go
 */
export const charts = (turns, go) => PLOTS.map((plot) => figure(plot, turns, go));

// The panel beside a transcript: its charts, the tree of subagents, the sandboxes and the facts.

import { linkTo } from "./api.js";
import { charts } from "./chart.js";
import { arrange, h, Kept } from "./dom.js";
import { clock, count, counted, dot, visible } from "./format.js";

/** @typedef {import("./history.js").Story} Story */

/** How many children of a run, and how many sandboxes, are listed: the newest. */
const MOST = 100;

/** @type {Record<string, string>} */
const CHANGES = {
  left: "left by",
  snapshot_deleted: "snapshot deleted",
  shared: "shared with",
  continued: "taken over by",
};
/** What a sandbox is after a change, where that is not "live". @type {Record<string, string>} */
const STATES = { destroyed: "destroyed", lost: "lost", paused: "paused", left: "kept" };

export class Side {
  element = h("aside", { className: "side", ariaLabel: "Details" });
  #kept = new Kept();
  #history;
  #story;
  #charts;

  /**
   * @param {import("./history.js").History} history
   * @param {Story} story
   * @param {(turn: import("./history.js").Turn) => void} go
   */
  constructor(history, story, go) {
    this.#history = history;
    this.#story = story;
    this.#charts = charts(() => story.turns, go);
  }

  /**
   * @param {import("./api.js").Run} run
   * @param {import("./api.js").Run} root
   * @param {{decisions: import("./api.js").Decision[], jobs: import("./api.js").Job[]}} details
   */
  draw(run, root, { decisions, jobs }) {
    const decided = decisions.filter((it) => it.verdict !== "time_up").slice(-MOST);
    const [top, sandboxes] = [this.#history.of(root.run_id), [...this.#history.sandboxes.values()].slice(-MOST)];
    const figures = this.#story.turns.length > 0 ? this.#charts : [];
    const cards = sandboxes.map((it) => this.#kept.get(`${it.provider} ${it.id}`, it, () => card(it)));
    arrange(this.element, [
      ...figures.map((figure) => figure.element),
      top.children.size > 0 && this.#section("Subagents", this.#branch(top, 0, root.status)),
      decided.length > 0 &&
        this.#section(
          "Decisions",
          decided.map((it) => this.#kept.get(`decision ${it.item}`, 0, () => decision(it))),
        ),
      jobs.length > 0 &&
        this.#section(
          "Jobs",
          jobs.map((it) => this.#kept.get(`job ${it.id}`, 0, () => job(it))),
        ),
      cards.length > 0 && this.#section("Sandboxes", cards),
      this.#section("Run", [this.#kept.get("facts", [run.usage, run.parent], () => facts(run))]),
    ]);
    for (const figure of figures) figure.draw();
    this.#kept.sweep();
  }

  /**
   * @param {string} title
   * @param {HTMLElement[]} children
   */
  #section(title, children) {
    const section = this.#kept.get(title, 0, () => h("section", title.toLowerCase(), h("h2", "", title)));
    arrange(section, [section.firstElementChild, ...children]);
    return section;
  }

  /**
   * @param {Story} story
   * @param {number} depth
   * @param {string} status
   * @returns {HTMLElement[]}
   */
  #branch(story, depth, status) {
    const row = this.#kept.get(`run ${story.id}`, [status, story.replies], () => {
      const link = h(
        "a",
        {
          className: depth > 0 ? "branch child" : "branch",
          href: linkTo(story.id),
          ariaCurrent: `${story === this.#story}`,
        },
        dot(status),
        h("span", "name", story.agent),
        h("span", "meta", `${counted(story.replies, "turn")} · ${count(story.tokens)} tokens`),
      );
      link.style.setProperty("--depth", `${depth}`);
      return link;
    });
    // No event tells that a child was interrupted with its parent, or waits for the store with it.
    const isHeldUp = ["queued", "interrupted", "waiting_for_store"].includes(status);
    const of = (/** @type {Story} */ it) => (it.status === "running" && isHeldUp ? status : it.status);
    return [row, ...[...story.children].slice(-MOST).flatMap((child) => this.#branch(child, depth + 1, of(child)))];
  }
}

/** @param {import("./api.js").Decision} decision */
function decision({ verdict, tool, by, at, note, arguments: changed }) {
  const verb = { approve: "approved", deny: "denied" }[verdict] ?? "answered";
  return h(
    "div",
    "entry",
    h("b", "", visible(`${tool ?? "A call"} ${verb}${by ? ` by ${by}` : ""}`)),
    at && h("time", "meta", new Date(at).toLocaleString()),
    changed && h("code", "", visible(`with ${changed.slice(0, 500)}`)),
    note && h("span", { dir: "auto" }, visible(note)),
  );
}

/** @param {import("./api.js").Job} job */
const job = ({ id, command }) => h("div", "entry", h("code", "", visible(command)), h("span", "meta", id));

/** @param {import("./history.js").Sandbox} sandbox */
function card({ id, provider, happenings }) {
  const changes = happenings.map((it) => it.change).filter((it) => !it.includes("snapshot") && it !== "checkpointed");
  const state =
    STATES[changes.at(-1) === "left" && changes.at(-2) === "paused" ? "paused" : (changes.at(-1) ?? "")] ?? "live";
  const rows = happenings.slice(-20).map(({ change, at, times, agent }, index) => {
    const verb = CHANGES[change] ?? change;
    const who = / (by|with)$/.test(verb) ? ` ${agent}` : index === 0 ? ` for ${agent}` : "";
    return h("li", "", h("span", "", `${verb}${who}${times > 1 ? ` ×${times}` : ""}`), h("time", "", clock(at)));
  });
  const head = h(
    "header",
    "",
    h("span", "name", provider),
    h("code", { title: id }, id),
    h("span", `chip ${state}`, state),
  );
  return h("div", "sandbox", head, h("ol", "", ...rows));
}

/** @param {import("./api.js").Run} run */
function facts({ run_id, thread_id, started_at, usage, metadata }) {
  const number = (/** @type {number} */ it) => it > 0 && it.toLocaleString("en");
  /** @type {[string, string | false][]} */
  const all = [
    ["id", run_id],
    ["thread", thread_id],
    ["started", new Date(started_at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })],
    ["input", number(usage.input_tokens)],
    ["cache read", number(usage.cache_read_tokens)],
    ["cache write", number(usage.cache_write_tokens)],
    ["output", number(usage.output_tokens)],
    ["reasoning", number(usage.reasoning_tokens)],
  ];
  for (const [key, value] of Object.entries(metadata)) all.push([key.replace(/^zeitlich\./, ""), value.slice(0, 500)]);
  return h("dl", "facts", ...all.flatMap(([name, value]) => (value ? [h("dt", "", name), h("dd", "", value)] : [])));
}

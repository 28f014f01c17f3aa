// The runs, newest first. Older ones are fetched as they scroll into view.

import { get, isOpen, linkTo, pathOf, post, Refusal } from "./api.js";
import { arrange, button, complain, h, Kept, messageOf, repeat } from "./dom.js";
import { ago, counted, dot, statusName } from "./format.js";
import { ask } from "./prompt.js";

/** @typedef {import("./api.js").Run} Run */

async function newRun() {
  /** @type {{agents: {name: string}[]}} */
  const { agents } = await get("agents");
  const choice = h("select", { ariaLabel: "Agent" }, ...agents.map(({ name }) => h("option", "", name)));
  ask(
    { title: "New run", hint: "It starts on a new thread.", label: "Start", extra: agents.length > 1 && choice },
    async (prompt) => {
      location.assign(linkTo((await post("runs", { prompt, agent: choice.value })).run_id));
    },
  );
}

/** @param {unknown} error */
function troubleOf(error) {
  if (error instanceof TypeError) return "The server does not answer.";
  const isLockedOut = error instanceof Refusal && error.code === "no_token";
  return isLockedOut ? "The server has a new token. Open the address that it printed." : messageOf(error);
}

export class RunList {
  /** @type {Run[]} */
  #runs = [];
  #hasMore = false;
  #onlyOpen = false;
  #selected = "";
  /** Fetches take turns, so that no page is added to a list that another has replaced. */
  #fetching = Promise.resolve();
  #kept = new Kept();
  #rows = h("div", "rows");
  #foot = h("p", "foot");
  #trouble = h("p", { className: "trouble", role: "status" });
  #tabs = ["All", "Open"].map((label) => button("tab", label, () => this.#filter(label === "Open")));
  #scroller = h("div", "scroller", this.#rows, this.#foot);
  element = h(
    "nav",
    { className: "list", ariaLabel: "Runs" },
    h(
      "header",
      "",
      h("img", { src: "inspector/icon.svg", alt: "" }),
      h("b", "", "zeitlich"),
      button("primary", "New run", newRun),
    ),
    h("div", "tabs", ...this.#tabs),
    this.#trouble,
    this.#scroller,
  );

  constructor() {
    const scroller = this.#scroller;
    const isNearEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 600;
    scroller.onscroll = () => this.#inTurn(async () => (isNearEnd() ? this.#older() : undefined)).catch(complain);
    repeat(1000, new AbortController().signal, () =>
      document.hidden ? Promise.resolve() : this.#inTurn(() => this.#refresh()),
    );
  }

  /** @param {string} run */
  select(run) {
    this.#selected = run;
    this.#draw();
  }

  /** @param {() => Promise<void>} job */
  #inTurn(job) {
    const done = this.#fetching.then(job);
    this.#fetching = done.catch(() => {});
    return done;
  }

  /** @param {boolean} onlyOpen */
  #filter(onlyOpen) {
    return this.#inTurn(() => {
      [this.#onlyOpen, this.#runs] = [onlyOpen, []];
      return this.#refresh();
    });
  }

  /**
   * @param {string} [before]
   * @returns {Promise<{runs: Run[], next: string | null}>}
   */
  #page(before) {
    return get(`runs?open=${this.#onlyOpen}${before ? `&before=${encodeURIComponent(before)}` : ""}`);
  }

  async #refresh() {
    const { runs, next } = await this.#page().catch((error) => {
      this.#trouble.textContent = troubleOf(error);
      throw error;
    });
    const joint = this.#runs.findIndex((run) => run.run_id === next);
    const older = joint < 0 ? [] : this.#runs.slice(joint + 1);
    this.#runs = [...runs, ...(await Promise.all(older.map((run) => this.#again(run))))];
    this.#hasMore = joint < 0 ? next !== null : this.#hasMore;
    this.#trouble.textContent = "";
    this.#draw();
  }

  /**
   * Reads an older run again, if it can have changed and is in view.
   * @param {Run} run
   * @returns {Run | Promise<Run>}
   */
  #again(run) {
    const box = isOpen(run) && document.getElementById(`row ${run.run_id}`)?.getBoundingClientRect();
    return box && box.bottom > 0 && box.top < innerHeight ? get(pathOf(run.run_id)).catch(() => run) : run;
  }

  async #older() {
    if (!this.#hasMore) return;
    const { runs, next } = await this.#page(this.#runs.at(-1)?.run_id);
    [this.#runs, this.#hasMore] = [[...this.#runs, ...runs], next !== null];
    this.#draw();
  }

  #draw() {
    const rows = this.#runs.map((run) => {
      const [isSelected, when] = [run.run_id === this.#selected, ago(run.started_at)];
      return this.#kept.get(run.run_id, [run.status, run.turns, run.title.length, when, isSelected], () =>
        row(run, when, isSelected),
      );
    });
    arrange(this.#rows, rows);
    this.#kept.sweep();
    for (const [index, tab] of this.#tabs.entries()) tab.ariaPressed = `${index === Number(this.#onlyOpen)}`;
    this.#foot.textContent = rows.length > 0 ? "" : this.#onlyOpen ? "No run is open." : "There are no runs yet.";
  }
}

/**
 * @param {Run} run
 * @param {string} when
 * @param {boolean} isSelected
 */
function row(run, when, isSelected) {
  const state = run.status === "completed" && !run.is_workflow ? counted(run.turns, "turn") : statusName(run.status);
  return h(
    "a",
    { id: `row ${run.run_id}`, className: "run", href: linkTo(run.run_id), ariaCurrent: `${isSelected}` },
    dot(run.status),
    h("span", "name", run.title || run.run_id),
    h("span", "meta", h("span", "", `${run.agent} · `, h("span", run.status, state)), h("time", "", when)),
  );
}

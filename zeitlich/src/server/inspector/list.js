// The runs, newest first. Older ones are fetched as they scroll into view.

import { Away, get, isOpen, lacksToken, linkTo, pathOf, post, Refusal } from "./api.js";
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
    async (prompt, run_id) => linkTo((await post("runs", { prompt, run_id, agent: choice.value })).run_id),
  );
}

/** @type {Record<string, {onlyOpen: boolean, statuses?: string[]}>} */
const TABS = {
  All: { onlyOpen: false },
  Open: { onlyOpen: true },
  Waiting: { onlyOpen: true, statuses: ["waiting_for_input"] },
  Failed: { onlyOpen: false, statuses: ["failed", "stalled"] },
};
/** Older runs are fetched until this many fit the search. */
const ENOUGH = 30;

export class RunList {
  /** @type {Run[]} */
  #runs = [];
  #hasMore = false;
  #tab = "All";
  #search = h("input", { type: "search", placeholder: "Search", ariaLabel: "Search runs" });
  #selected = "";
  /** Fetches take turns, so that no page is added to a list that another has replaced. */
  #fetching = Promise.resolve();
  #kept = new Kept();
  #rows = h("div", "rows");
  #foot = h("p", "foot");
  #trouble = h("p", { className: "trouble", role: "status" });
  #tabs = Object.keys(TABS).map((label) => button("tab", label, () => this.#filter(label)));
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
    this.#search,
    h("div", "tabs", ...this.#tabs),
    this.#trouble,
    this.#scroller,
  );

  constructor() {
    const scroller = this.#scroller;
    const isNearEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 600;
    scroller.onscroll = () => this.#inTurn(async () => (isNearEnd() ? this.#older() : undefined)).catch(complain);
    this.#search.oninput = () => {
      this.#draw();
      this.#inTurn(() => this.#findEnough()).catch(complain);
    };
    this.#rows.onkeydown = (event) => {
      const from = document.activeElement;
      const to = { ArrowDown: from?.nextElementSibling, ArrowUp: from?.previousElementSibling }[event.key];
      if (!(to instanceof HTMLElement)) return;
      event.preventDefault();
      to.focus();
    };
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

  /** @param {string} tab */
  #filter(tab) {
    return this.#inTurn(async () => {
      [this.#tab, this.#runs] = [tab, []];
      await this.#refresh();
      await this.#findEnough();
    });
  }

  #matches() {
    const [words, { statuses }] = [this.#search.value.toLowerCase().split(/\s+/), TABS[this.#tab]];
    return this.#runs.filter((run) => {
      const text = [run.title, run.run_id, run.thread_id, run.agent].join(" ").toLowerCase();
      return (statuses?.includes(run.status) ?? true) && words.every((word) => text.includes(word));
    });
  }

  async #findEnough() {
    while (this.#hasMore && this.#matches().length < ENOUGH) await this.#older();
  }

  /**
   * @param {string} [before]
   * @returns {Promise<{runs: Run[], next: string | null}>}
   */
  #page(before) {
    return get(`runs?open=${TABS[this.#tab].onlyOpen}${before ? `&before=${encodeURIComponent(before)}` : ""}`);
  }

  async #refresh() {
    const { runs, next } = await this.#page().catch((error) => {
      // The banner tells of those two.
      this.#trouble.textContent = error instanceof Away || lacksToken(error) ? "" : messageOf(error);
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
    while (this.#hasMore) {
      try {
        const { runs, next } = await this.#page(this.#runs.at(-1)?.run_id);
        [this.#runs, this.#hasMore] = [[...this.#runs, ...runs], next !== null];
        return this.#draw();
      } catch (error) {
        if (!(error instanceof Refusal && error.code === "unknown_run")) throw error;
        // The last run has been deleted.
        this.#runs.pop();
      }
    }
  }

  #draw() {
    const rows = this.#matches().map((run) => {
      const [isSelected, when] = [run.run_id === this.#selected, ago(run.started_at)];
      return this.#kept.get(run.run_id, [run.status, run.turns, run.title.length, when, isSelected], () =>
        row(run, when, isSelected),
      );
    });
    // Tab stops at one row, and the arrow keys reach the others.
    const stop = rows.find((it) => it.ariaCurrent === "true") ?? rows[0];
    for (const it of rows) it.tabIndex = it === stop ? 0 : -1;
    arrange(this.#rows, rows);
    this.#kept.sweep();
    for (const tab of this.#tabs) tab.ariaPressed = `${tab.textContent === this.#tab}`;
    const none = this.#tab === "All" && !this.#search.value ? "There are no runs yet." : "No run fits.";
    this.#foot.textContent = rows.length > 0 ? "" : this.#hasMore ? "Searching…" : none;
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
    h(
      "span",
      "meta",
      h("span", "", `${run.agent} · ${run.forked_from ? "fork · " : ""}`, h("span", run.status, state)),
      h("time", "", when),
    ),
  );
}

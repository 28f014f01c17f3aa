// One run: loads it, follows it, and holds its parts together.

import { follow, get, isOpen, linkTo, pathOf, post } from "./api.js";
import { arrange, button, complain, h, Kept, repeat } from "./dom.js";
import { counted, dot, duration, statusName, tokens } from "./format.js";
import { History } from "./history.js";
import { pendingView } from "./pending.js";
import { ask, composer } from "./prompt.js";
import { Side } from "./side.js";
import { Transcript } from "./transcript.js";

/** @typedef {import("./api.js").Run} Run */

/** @param {Run} run */
const go = (run) => location.assign(linkTo(run.run_id));

export class RunView {
  #head = h("header", "head");
  #waits = h("div", "waits");
  #kept = new Kept();
  #isDue = false;
  #isStale = false;
  #asked = 0;
  #applied = 0;
  #history;
  #transcript;
  #side;
  #composer;

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  static async open(id, signal) {
    /** @type {Run} */
    const { root } = await get(pathOf(id), signal);
    const history = new History();
    const entries = [];
    for (let after = 0; after !== null; ) {
      const page = await get(`${pathOf(root)}/timeline?after=${after}`, signal);
      entries.push(...page.events);
      after = page.next;
    }
    // These are read last, so that the events from here on leave no gap.
    const [run, top] = await Promise.all([get(pathOf(id), signal), get(pathOf(root), signal)]);
    history.of(root, top.agent);
    for (const entry of entries) history.add(entry);
    const view = new RunView(run, top, history, signal);
    await view.#transcript.showLatest();
    return view;
  }

  /**
   * @param {Run} run
   * @param {Run} root
   * @param {History} history
   * @param {AbortSignal} signal
   */
  constructor(run, root, history, signal) {
    this.run = run;
    this.root = root;
    this.signal = signal;
    this.#history = history;
    this.story = history.of(run.run_id);
    this.#transcript = new Transcript(this);
    this.#side = new Side(history, this.story, (turn) => this.#transcript.show(turn.position).catch(complain));
    this.#composer = composer("Send", (text) =>
      isOpen(this.run)
        ? post(`${pathOf(run.run_id)}/messages`, { text }).then(() => this.#refresh())
        : post("runs", { prompt: text, thread_id: run.thread_id }).then(go),
    );
    const column = h(
      "div",
      "column",
      this.#head,
      this.#transcript.element,
      this.#waits,
      !run.parent && !run.is_workflow && this.#composer.element,
    );
    this.elements = [column, this.#side.element];
  }

  /** Call it once the elements are on the page. */
  start() {
    this.#drawNow();
    const over = new AbortController();
    const untilOver = AbortSignal.any([this.signal, over.signal]);
    repeat(1000, untilOver, async () => {
      this.#transcript.dropDraft();
      if (await follow(this.root.run_id, this.#history.last, this.signal, (event) => this.#receive(event)))
        over.abort();
    });
    // No event tells that a run was interrupted or resumed.
    let rounds = 0;
    repeat(150, this.signal, async () => {
      if (this.#isStale || (++rounds % 10 === 0 && isOpen(this.root))) await this.#refresh();
    });
  }

  /** @param {import("./api.js").Entry | import("./api.js").Passing} event */
  #receive(event) {
    if (event.id) this.#history.add(event);
    if (event.run_id === this.run.run_id) this.#transcript.receive(event);
    this.#isStale ||= event.id !== undefined;
    this.draw();
  }

  async #refresh() {
    this.#isStale = false;
    const number = ++this.#asked;
    const root = get(pathOf(this.root.run_id), this.signal);
    const fresh = await Promise.all([root, this.run.parent ? get(pathOf(this.run.run_id), this.signal) : root]);
    // A button's request can overtake the poll's.
    if (number < this.#applied) return;
    this.#applied = number;
    [this.root, this.run] = fresh;
    this.draw();
  }

  draw() {
    if (!this.#isDue) requestAnimationFrame(() => this.#drawNow());
    this.#isDue = true;
  }

  #drawNow() {
    const { run, root } = this;
    this.#isDue = false;
    if (this.signal.aborted) return;
    document.title = `${run.title.slice(0, 60) || run.run_id} · zeitlich`;
    const turns = run.is_workflow ? "workflow" : counted(run.turns, "turn");
    const numbers = [run.agent, turns, tokens(run.usage), duration(run.worked_ms)].join("  ·  ");
    arrange(this.#head, [
      this.#kept.get("title", [run.title, run.status, numbers], () =>
        h(
          "div",
          "title",
          h("h1", { title: run.title }, run.title || run.run_id),
          h("p", "meta", h("span", `status ${run.status}`, dot(run.status), statusName(run.status)), numbers),
        ),
      ),
      this.#kept.get("actions", root.status, () => this.#actions()),
    ]);
    const error = run.error?.message;
    arrange(this.#waits, [
      error !== undefined &&
        this.#kept.get("error", error, () => h("div", { className: "error", role: "alert" }, error)),
      ...root.pending.map((item) =>
        this.#kept.get(`item ${item.id}`, 0, () => pendingView(root.run_id, item, () => this.#refresh())),
      ),
    ]);
    this.#composer.box.placeholder = isOpen(run) ? "Send a message to this run" : "Continue this thread in a new run";
    this.#kept.sweep();
    this.#transcript.draw();
    this.#side.draw(run, root);
  }

  #actions() {
    const { run, root } = this;
    const act = (/** @type {string} */ verb) => () =>
      post(`${pathOf(root.run_id)}/${verb}`).then(() => this.#refresh());
    return h(
      "div",
      "actions",
      h("a", { className: "button narrow", href: "#/" }, "All runs"),
      run.parent !== null && h("a", { className: "button", href: linkTo(run.parent) }, "↑ Parent"),
      ["stalled", "interrupted"].includes(root.status) && button("primary", "Resume", act("resume")),
      isOpen(root) && button("danger", run.parent ? "Cancel the root" : "Cancel run", act("cancel")),
    );
  }

  /** @param {number} turn */
  fork(turn) {
    const hint = "A new run goes on from a copy of the thread, with the files of that turn if it has a checkpoint.";
    ask({ title: `Fork after turn ${turn}`, hint, label: "Fork" }, (prompt) =>
      post(`${pathOf(this.run.run_id)}/fork`, { prompt, turn }).then(go),
    );
  }
}

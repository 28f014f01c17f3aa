// Building elements. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">>} properties A string is the class.
 * @param {...Child} children
 */
export function h(tag, properties, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * Gives `parent` these children, and leaves in place those that it has, with their focus and selection.
 * @param {Element} parent
 * @param {(Element | false | null | undefined)[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children.filter((child) => child instanceof Element));
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Keeps elements from one drawing to the next, for as long as what they show is the same. */
export class Kept {
  /** @type {Map<string, {version: string, element: HTMLElement}>} */
  #last = new Map();
  /** @type {Map<string, {version: string, element: HTMLElement}>} */
  #now = new Map();

  /**
   * @param {string} key
   * @param {unknown} shows
   * @param {() => HTMLElement} build
   */
  get(key, shows, build) {
    const [version, known] = [JSON.stringify(shows), this.#last.get(key)];
    const entry = known && known.version === version ? known : { version, element: build() };
    this.#now.set(key, entry);
    return entry.element;
  }

  /** Ends a drawing, and forgets what it did not use. */
  sweep() {
    [this.#last, this.#now] = [this.#now, new Map()];
  }
}

/** @param {unknown} error */
export function complain(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  document.querySelector(".toast")?.remove();
  const toast = h("div", { className: "toast", role: "alert" }, messageOf(error));
  (document.querySelector("dialog[open]") ?? document.body).append(toast);
  setTimeout(() => toast.remove(), 8000);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Not the Enter that confirms an input method's conversion, which Safari reports after the composition's end.
 * @param {KeyboardEvent} event
 */
export const isEnter = (event) => event.key === "Enter" && !event.isComposing && event.keyCode !== 229;

/**
 * A button that is disabled while its action is under way, and shows that action's error.
 * @param {string} className
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(className, label, action) {
  const element = h("button", { className, type: "button" }, label);
  element.onclick = async () => {
    element.disabled = true;
    await Promise.resolve().then(action).catch(complain);
    element.disabled = false;
  };
  return element;
}

/**
 * Repeats a job until `signal` aborts, with a pause between the end of one and the next.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @param {() => Promise<unknown>} job
 */
export async function repeat(milliseconds, signal, job) {
  while (!signal.aborted) {
    // A banner shows when the server is away, and the next round tries again.
    await job().catch(() => {});
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

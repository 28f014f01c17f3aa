// The page: takes the token, and shows the run that the address names.

import { get, Refusal, rememberToken } from "./api.js";
import { button, h, messageOf } from "./dom.js";
import { RunList } from "./list.js";
import { RunView } from "./run.js";

const main = h("main", "");
/** @type {RunList | undefined} */
let list;
let showing = new AbortController();

/**
 * @param {string} title
 * @param {...(Node | string)} more
 */
const placard = (title, ...more) => h("div", "placard", h("h1", "", title), ...more);

function askForToken() {
  const input = h("input", { type: "password", ariaLabel: "Token", autocomplete: "off" });
  const enter = button("primary", "Open", async () => {
    rememberToken(input.value);
    await get("agents");
    await route();
  });
  input.onkeydown = (event) => void (event.key === "Enter" && enter.click());
  const hint = h("p", "", "Open the address that ", h("code", "", "zeitlich serve"), " printed, or enter its token.");
  document.body.replaceChildren(placard("This server needs its token", hint, h("div", "line", input, enter)));
  input.focus();
}

async function route() {
  showing.abort();
  showing = new AbortController();
  const { signal } = showing;
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token) {
    rememberToken(token);
    history.replaceState(null, "", "#/");
  }
  try {
    const id = decodeURIComponent(/^#\/runs\/(.+)/.exec(location.hash)?.[1] ?? "");
    const view = id ? await RunView.open(id, signal) : void (await get("agents", signal));
    frame(
      view?.root.run_id ?? "",
      view?.elements ?? [placard("Choose a run", h("p", "", "Or start one with “New run”."))],
    );
    view?.start();
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Refusal && error.code === "no_token") askForToken();
    else frame("", [placard("That cannot be shown", h("p", "", messageOf(error)))]);
  }
}

/**
 * @param {string} selected
 * @param {HTMLElement[]} content
 */
function frame(selected, content) {
  list ??= new RunList();
  list.select(selected);
  if (!main.isConnected) document.body.replaceChildren(list.element, main);
  document.title = "zeitlich";
  main.replaceChildren(...content);
}

addEventListener("hashchange", route);
route();

// The page: takes the token, and shows the run that the address names.

import { Away, connection, get, lacksToken, useToken } from "./api.js";
import { button, h, isEnter, messageOf } from "./dom.js";
import { RunList } from "./list.js";
import { RunView } from "./run.js";

const main = h("main", "");
const banner = h("p", { className: "trouble", role: "status" });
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
    await useToken(input.value);
    await route();
  });
  input.onkeydown = (event) => void (isEnter(event) && enter.click());
  const hint = h("p", "", "Open the address that ", h("code", "", "zeitlich serve"), " printed, or enter its token.");
  document.body.replaceChildren(placard("This server needs its token", hint, h("div", "line", input, enter)));
  input.focus();
}

async function route() {
  showing.abort();
  showing = new AbortController();
  const { signal } = showing;
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  try {
    if (token) {
      // If it is an old one, the token that is kept may still be good.
      await useToken(token).catch((error) => (lacksToken(error) ? undefined : Promise.reject(error)));
      signal.throwIfAborted();
      history.replaceState(null, "", "#/");
    }
    const id = decodeURIComponent(/^#\/runs\/(.+)/.exec(location.hash)?.[1] ?? "");
    const view = id ? await RunView.open(id, signal) : void (await get("agents", signal));
    const wasInList = document.activeElement?.matches("a.run") ?? false;
    frame(
      view?.root.run_id ?? "",
      view?.elements ?? [placard("Choose a run", h("p", "", "Or start one with “New run”."))],
    );
    view?.start(wasInList);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof Away) setTimeout(() => signal.aborted || route(), 1000);
    if (lacksToken(error)) askForToken();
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
  if (!main.isConnected) document.body.replaceChildren(banner, h("div", "panes", list.element, main));
  document.title = "zeitlich";
  main.replaceChildren(...content);
}

connection.addEventListener("change", () => {
  banner.textContent = connection.trouble;
  document.body.classList.toggle("stale", connection.trouble !== "");
});
addEventListener("hashchange", route);
route();

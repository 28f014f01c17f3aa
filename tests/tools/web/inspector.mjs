// Drives the inspector in Chromium: `node inspector.mjs SCENARIO URL`. The end-to-end tests set up the runs.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const [scenario, url] = process.argv.slice(2);

/**
 * @param {Page} page
 * @param {string} name
 */
const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/**
 * @param {Page} page
 * @param {string} selector
 * @param {string | RegExp} hasText
 */
const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** @type {Record<string, (page: Page) => Promise<void>>} */
const scenarios = {
  async elicitation(page) {
    await page.goto(url);
    await page.locator("a.run", { hasText: "waiting" }).click();
    await sees(page, ".pending", "asks: <b>Who</b> travels?");
    await page.getByLabel("name").fill("Ada");
    await page.getByLabel("seats").fill("3");
    await press(page, "Answer");
    await page.getByRole("link", { name: "https://pay.example/1" }).waitFor();
    await press(page, "Done");
    await sees(page, ".status", "completed");
  },

  async desk(page) {
    await page.goto(url);
    await page.locator("a.run", { hasText: "running" }).click();
    await sees(page, ".jobs", "sleep 600");
    await page.locator("a.run", { hasText: "waiting" }).click();
    await sees(page, ".head .meta", "$0.0006");
    await sees(page, ".pending", /Sent since the call was made\s*Only half, please/);
    await press(page, "Changes");
    await sees(page, "dialog .diff .added", "soup");
    await press(page, "Close");

    await page.getByText("Change the arguments").click();
    await page.getByLabel("Arguments").fill('{"to": 5}');
    await press(page, "Approve");
    await sees(page, ".toast", "cannot run with these arguments");
    await page.getByLabel("Arguments").fill('{"to": "bob"}');
    await page.getByLabel("Note").fill("Ann has left.");
    await press(page, "Approve");
    await sees(page, ".call", /arguments changed.*paid bob/s);
    await sees(page, ".decisions", /pay approved.*with \{"to":"bob"\}.*Ann has left/s);

    await sees(page, ".status", "completed");
    await page.locator(".turn", { hasText: "Turn 1" }).getByRole("button", { name: "Fork from this turn" }).click();
    await page.locator("dialog textarea").fill('[{"Say": "forked"}]');
    await press(page, "Fork");
    await page.getByLabel("Fork with the latest files").check();
    await press(page, "Fork");
    await sees(page, ".prose", "forked");
  },

  async workflow(page) {
    await page.goto(url);
    await page.locator("a.run", { hasText: "waiting" }).click();
    await sees(page, ".call.completed", /Greeter\s*greet\s*Open run/);
    await sees(page, ".call.waiting_for_input", "booked/1");
    await page.getByLabel("The signal's value").fill("18446744073709551615");
    await press(page, "Send");
    await sees(page, ".pending", "the signal shipped");
    await press(page, "Send");
    await sees(page, ".pending", /The outcome of wire is unknown.*cents\s*5/);
    await page.getByLabel("The call's result").fill("7");
    await press(page, "It worked");
    await sees(page, ".pending", "order sleeps at cool-off");
    await sees(page, ".status", "sleeping");
    await sees(page, ".call.completed", "wire");
    await page.locator("summary", { hasText: "booked/1" }).click();
    await sees(page, ".output", "18446744073709551615");
    assert.equal(await page.locator(".fork, textarea").count(), 0);
  },

  async steer(page) {
    await page.goto(url);
    await page.locator("a.run", { hasText: "waiting" }).click();
    await sees(page, ".diff .removed", "two");
    await sees(page, ".diff .added", "three");
    await sees(page, ".turn header", /Turn 2\s*10 in · 5 out · <?\d/);
    await sees(page, ".pending", /Helper wants to call pay.*ann/);
    await press(page, "Approve");
    await sees(page, ".pending", "bob");
    await page.getByLabel("Reason for a denial").fill("too dear");
    await press(page, "Deny");
    await page.getByRole("radio", { name: "Tea" }).check();
    await press(page, "Answer");
    await sees(page, ".prose strong", "done");
    await sees(page, ".status", "completed");
    await sees(page, ".sandbox", /destroyed.*created for Desk.*paused.*resumed/);
    await sees(page, ".sandbox", /forked for Helper/);

    await page.locator(".branch", { hasText: "Helper" }).click();
    await page.locator("summary", { hasText: "ann" }).click();
    await sees(page, ".output", "paid ann");
    await page.getByRole("link", { name: "Parent" }).click();

    await page.locator(".turn", { hasText: "Turn 4" }).waitFor();
    await page.locator(".turn", { hasText: "Turn 1" }).getByRole("button").click();
    await page.locator("dialog textarea").fill('[{"Say": "forked"}]');
    await press(page, "Fork");
    await sees(page, ".prose", "forked");
    await sees(page, ".head a", /Forked from r after turn \d/);
    await sees(page, ".rule", "This fork begins here");
    assert.deepEqual(await page.locator(".tool").allTextContents(), ["FileWrite"]);

    await page.evaluate(() => location.assign("#/runs/slow"));
    await sees(page, ".call.running", "wait_at_gate");
    await press(page, "Cancel run");
    await press(page, "Cancel it");
    await sees(page, ".status", "cancelled");
    await page.getByLabel("Message").fill('[{"Say": "carried on"}]');
    await page.keyboard.press("Enter");
    await sees(page, ".prose", "carried on");
  },

  async slips(page) {
    await page.goto(url);
    await page.locator("a.run").last().waitFor();
    await page.locator("a.run").first().focus();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await sees(page, ".pending", "ann");
    const approve = page.getByRole("button", { name: "Approve" });
    await approve.click({ trial: true });
    for (const _ of ["the arguments", "the reason", "Deny", "Approve"]) await page.keyboard.press("Tab");
    assert.equal(await page.locator(":focus").textContent(), "Approve");

    // The second click of a double click, at the moment that the next item appears.
    await page.evaluate(() => {
      const clickAgain = new MutationObserver(() => {
        if (!document.querySelector(".pending")?.textContent?.includes("bob")) return;
        /** @type {HTMLElement} */ (document.querySelector(".pending .primary")).click();
        clickAgain.disconnect();
      });
      clickAgain.observe(document.body, { childList: true, subtree: true });
    });
    await approve.click();
    await sees(page, ".pending", "bob");
    await press(page, "Deny");
    await sees(page, ".call.denied", "bob");

    // The answer to a message is lost, and it is sent again.
    await sees(page, ".pending legend", "Delete?");
    const loseAnswer = (/** @type {string} */ path) =>
      page.route(path, (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await loseAnswer("**/runs/r/messages");
    const box = page.getByLabel("Message");
    await box.fill("Be careful.");
    await box.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
    await press(page, "Send");
    await sees(page, ".toast", "does not answer");
    await press(page, "Send");
    await sees(page, ".unread", "Be careful.");
    await page.waitForFunction(() => document.querySelector("textarea")?.value === "");

    await box.fill("A draft");
    await page.locator("a.run").first().click();
    await sees(page, ".prose", "other");
    await page.goBack();
    await sees(page, ".pending legend", "Delete?");
    assert.equal(await box.inputValue(), "A draft");

    await page.getByRole("radio", { name: "Yes, delete" }).check();
    await page.getByPlaceholder("Or write your own").fill("only the logs");
    await press(page, "Answer");
    await sees(page, ".answer", /Delete\?.*only the logs/s);
    await sees(page, ".status", "completed");

    await box.fill('[{"Say": "again"}]');
    await page.route("**/api/runs", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await page.evaluate(() => document.querySelector(".toast")?.remove());
    await press(page, "Send");
    await sees(page, ".toast", "does not answer");
    await press(page, "Send");
    await sees(page, ".prose", "again");
    await sees(page, ".user", "Be careful.");
    await page.goBack();
    await sees(page, ".onward", "goes on");
  },

  async markdown(page) {
    await page.goto(`${url}/#/runs/r`);
    await press(page, "Approve");
    await sees(page, ".prose p", "f(**kwargs, **opts) in src/**/a and src/**/b");
    await sees(page, ".prose pre", "```");
    await sees(page, ".prose td", "cell");
    await sees(page, ".prose li li li", "deep");
    await page.locator(".prose li:dir(rtl)").waitFor();
    await page.locator("summary", { hasText: "pay" }).click();
    await sees(page, ".output", /^paid red$/);
  },

  async screens(page) {
    for (const [width, height] of [
      [1400, 900],
      [390, 800],
      [740, 360],
    ]) {
      await page.setViewportSize({ width, height });
      await page.goto(`${url}/#/runs/r`);
      await sees(page, ".pending", "line 199");
      const button = await page.getByRole("button", { name: "Approve" }).boundingBox();
      const transcript = await page.locator(".transcript").boundingBox();
      assert.ok(button && button.y + button.height <= height, `${width}: ${JSON.stringify(button)}`);
      assert.ok(transcript && transcript.height >= 60, `${width}: ${JSON.stringify(transcript)}`);
    }
    const isAtEnd = () => {
      const { scrollHeight, scrollTop, clientHeight } = /** @type {Element} */ (document.querySelector(".transcript"));
      return scrollHeight - scrollTop - clientHeight < 2;
    };
    await page.setViewportSize({ width: 1400, height: 900 });
    await press(page, "Approve");
    await sees(page, ".prose", "The end.");
    await page.waitForFunction(isAtEnd);
    await page.locator(".transcript").evaluate((it) => it.scrollTo(0, 0));
    await press(page, "Go to the end ↓");
    await page.waitForFunction(isAtEnd);
  },

  async outages(page) {
    await page.setViewportSize({ width: 390, height: 800 });
    await page.route("**/api/**", (route) => route.abort());
    await page.goto(`${url}/#/runs/r`);
    await sees(page, "body > .trouble", "does not answer");
    await page.unrouteAll();
    await sees(page, ".pending", "ann");
    // As a frozen server does.
    await page.route("**/api/**", () => {});
    await sees(page, "body.stale > .trouble", "does not answer");
    await page.unrouteAll({ behavior: "ignoreErrors" });

    const tabs = [];
    for (let count = 0; count < 7; count++) {
      const tab = await page.context().newPage();
      await tab.goto(`${url}/#/runs/r`);
      await sees(tab, ".pending", "ann");
      tabs.push(tab);
    }
    await press(tabs[6], "Approve");
    for (const tab of tabs) await sees(tab, ".prose", "done");
  },

  async rewound(page) {
    await page.goto(`${url}/#/runs/r`);
    await sees(page, ".rule", "rejected a turn");
    assert.deepEqual(await page.locator(".turn b[title]").allTextContents(), ["Turn 2", "Turn 3", "Turn 4"]);
    assert.equal(await page.locator(".turn", { hasText: "Turn 4" }).getByRole("button").count(), 0);
    await page.locator(".turn", { hasText: "Turn 2" }).getByRole("button").click();
    await page.locator("dialog textarea").fill('[{"Say": "forked"}]');
    await press(page, "Fork");
    await sees(page, ".prose", "forked");
    await sees(page, ".head a", /Forked from r after turn \d/);
    await sees(page, ".rule", "This fork begins here");
    assert.deepEqual(await page.locator(".tool").allTextContents(), ["object"]);
  },

  async escape(page) {
    await page.goto(url);
    await page.locator("a.run").click();
    await sees(page, ".pending dd", "\\u{e0041}\\u{61c}\\u{202e}<img src=x");
    await sees(page, ".choice", "\\u{2067}<img src=x");
    for (const closed of await page.locator("details").all())
      await closed.evaluate((it) => it.setAttribute("open", ""));
    for (const place of [".said", ".added", ".answer", ".output", "dt", "legend", ".choice", ".facts dd"]) {
      await sees(page, place, "<img src=x");
    }
    assert.equal(await page.locator("main img, body script, a:not([href^='#/'])").count(), 0);
    const markUp = () => Object.assign(document.body, { innerHTML: "<b>" });
    await assert.rejects(page.evaluate(markUp), /TrustedHTML/);
  },

  async thinking(page) {
    await page.goto(`${url}/#/runs/r`);
    await sees(page, ".thinking", "Hm <b>");
    await press(page, "Cancel run");
    await press(page, "Cancel it");
    await sees(page, ".status", "cancelled");
    await page.getByLabel("Message").fill("Go on.");
    await page.keyboard.press("Enter");
    await page.locator(".thought summary").click();
    await sees(page, ".thought .thinking", "So <i>");
    await sees(page, ".sources", "javascript:alert(1)");
    assert.deepEqual(await page.locator(".sources a").allTextContents(), ["https://example.com/"]);
  },

  async scale(page) {
    const size = () => page.locator("*").count();
    await page.goto(`${url}/#/runs/long`);
    await sees(page, ".prose", "Reply 2000.");
    await sees(page, "a.run", "2,000 turns");
    assert.ok((await size()) < 2000, `${await size()} elements`);
    const fetched = await page.evaluate(() =>
      performance.getEntriesByType("resource").reduce((sum, it) => sum + it.toJSON().decodedBodySize, 0),
    );
    assert.ok(fetched < 1.5e6, `${fetched} bytes`);

    await page.getByRole("img", { name: "Tokens per turn" }).click({ position: { x: 0, y: 10 } });
    await sees(page, ".prose", "Reply 5.");
    for (let more = 0; more < 8; more++) await page.getByRole("button", { name: "later messages" }).click();
    await sees(page, ".prose", "Reply 340.");
    assert.ok((await size()) < 5000, `${await size()} elements`);
    await press(page, "Go to the end ↓");
    await sees(page, ".prose", "Reply 2000.");

    const rows = page.locator("a.run");
    for (const shown of [50, 100]) {
      await rows.nth(shown - 1).hover();
      await rows.nth(shown).waitFor({ state: "attached" });
    }
    // As when the last run has been deleted.
    const gone = { status: 404, json: { error: { code: "unknown_run", message: "" } } };
    await page.route(/before=/, (route) => route.fulfill(gone), { times: 1 });
    const loaded = await rows.count();
    await rows.last().hover();
    await rows.nth(loaded).waitFor({ state: "attached" });
    const links = await rows.evaluateAll((all) => all.map((it) => it.id));
    assert.equal(new Set(links).size, links.length);
    await page.getByLabel("Search runs").fill("N950");
    await page.locator("[id='row n9500']").waitFor();
    assert.equal(await page.locator("[id='row long']").count(), 0);
  },

  async token(page) {
    const [bare, token] = url.split("#token=");
    await page.goto(bare);
    await page.getByLabel("Token").fill("wrong");
    await press(page, "Open");
    await sees(page, ".toast", "does not take this token");
    await page.goto(url);
    await sees(page, ".foot", "no runs yet");
    assert.ok(!page.url().includes(token));
    await page.goto(`${bare}#token=outdated`);
    await page.waitForURL(/#\/$/);
    await page.reload();
    await press(page, "New run");
    await page.locator("dialog textarea").fill('SCRIPT [{"text": "hello there", "delay_ms": 300}]');
    await press(page, "Start");
    await sees(page, ".prose", "hello there");
    await sees(page, "a.run", "1 turn");
    await page.evaluate(() => localStorage.setItem("zeitlich.token", "outdated"));
    await sees(page, ".trouble", "a new token");
  },
};

const browser = await chromium.launch({
  executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-quic", "--disable-sync"],
});
const page = await (await browser.newContext({ viewport: { width: 1400, height: 900 } })).newPage();
/** @type {string[]} */
const trouble = [];
page.setDefaultTimeout(60_000);
page.on("pageerror", (error) => trouble.push(`${error.stack}`));
page.on("dialog", (dialog) => trouble.push(`a script ran: ${dialog.message()}`));
page.on("request", (request) => {
  if (new URL(request.url()).origin !== new URL(url).origin) trouble.push(`it loaded ${request.url()}`);
});
try {
  await scenarios[scenario](page);
  assert.deepEqual(trouble, []);
} catch (error) {
  console.error(trouble, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}

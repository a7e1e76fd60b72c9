// `flamectl ui` against a real daemon. The tests share one history, and run in order.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { folded, scratch, withPage } from "./harness.js";
import { Host, runAsRoot, until, withUi } from "./host.js";
import { drag, namesAt, shown, textOf } from "./viewer-page.js";

const AXIS_WIDTH = 40;
const REFUSED = /status of 422/;

const host = new Host();
after(() => host.end());

const seconds = () => Math.ceil(Date.now() / 1000);
const isQuota = (change) => change.function === "check_quota";
const shiftIn = (range) =>
  host.json(`changes ${range}`)?.shifts.find((it) => it.changes.some(isQuota));

/** A past range, in whose `middle` the service starts to call check_quota. */
const history = (async () => {
  await host.tell("start");
  const hasWindows = (start) => host.json(`changes @${start}..now`) !== null;
  await until("the daemon has warmed up", () => hasWindows(0));
  const start = seconds();
  await until("there is a time before", () => hasWindows(start));
  await host.tell("regress");
  const regressed = seconds();
  await until("there is a time after", () => hasWindows(regressed));
  await until("the shift is plain", () => shiftIn(`@${start}..now`));
  const end = seconds();
  await until("its last window is closed", () => host.json(`top @${end + 2}..now`));
  return { range: `@${start}..@${end}`, middle: (regressed - start) / (end - start) };
})();

async function withHistory(args, inspect, options) {
  await history;
  const viewport = { width: 1200, height: 800 };
  const whenShown = async (page) => {
    await page.locator("#processes >> text=service").waitFor();
    await settled(page);
    await inspect(page);
  };
  const open = (url) => withPage(url, whenShown, { viewport, ...options });
  await withUi(["--socket", host.socket, ...args], open, { asRoot: true });
}

function settled(page) {
  return page.locator("#stage[aria-busy=false]").waitFor();
}

async function dragAcross(page, from, to) {
  const { width } = await page.locator("#plot").boundingBox();
  const pointAt = (share) => [AXIS_WIDTH + share * (width - AXIS_WIDTH), 60];
  await drag(page, "#plot", pointAt(from), pointAt(to));
  await settled(page);
}

async function assertBlamesTheQuota(page) {
  assert.match(await textOf(page, "#command"), /^flamectl diff \S+ \S+ /);
  await page.click("#view-table");
  const selfChange = page.locator("tr:has-text('check_quota') td:first-child.grew");
  assert.match(await selfChange.textContent(), /^\+\d\.\d+ cores$/);
}

test("a drag gives a range's graph, and a second one the function that got slower", async () =>
  withHistory([(await history).range, "--comm", "service"], async (page) => {
    const { middle } = await history;
    await page.fill("#search", "check_quota");
    await dragAcross(page, 0.01, 0.6 * middle);
    assert.equal(await textOf(page, "#matched"), "0.00% matched");
    await page.fill("#search", "");
    assert.deepEqual(await namesAt(page, [0.5], 1), ["service"]);
    await page.selectOption("#metric", "time");
    await page.locator("#command", { hasText: "--metric=time" }).waitFor();
    assert.match(await textOf(page, "#summary"), /^[\d.]+ m?s in /);

    await dragAcross(page, middle + 0.05, 0.99);
    await assertBlamesTheQuota(page);
    await page.reload();
    await settled(page);
    await assertBlamesTheQuota(page);
    await page.locator(".chosen.b").waitFor();

    await page.click("#clear");
    await page.locator("#command", { hasText: "flamegraph" }).waitFor();
  }));

test("the moment of the change is marked, and a click on it compares", async () =>
  withHistory([(await history).range, "--comm", "service"], async (page) => {
    await page.locator(".event[aria-label*=check_quota]").first().click();
    await settled(page);
    const at = Date.parse((await page.inputValue("#b")).split("..")[0]);
    const found = Date.parse(shiftIn((await history).range).at);
    assert.equal(at, Math.round(found / 1000) * 1000);
    await assertBlamesTheQuota(page);
  }));

test("filters narrow the graph, the shown command and the downloads alike", async () =>
  withHistory([(await history).range], async (page) => {
    await page.click("#processes >> text=service");
    await page.selectOption("#filter-name", "focus");
    await page.fill("#filter-value", "parse_request|it's $(a) `b` <i>");
    await page.keyboard.press("Enter");
    await page.locator("#command", { hasText: "--focus" }).waitFor();
    const samples = (await textOf(page, "#summary")).split(" in ")[0];

    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.click("text=folded"),
    ]);
    const lines = readFileSync(await download.path(), "utf8")
      .trim()
      .split("\n");
    for (const line of lines) assert.match(line, /^service;.*;parse_request/);
    const sum = lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
    assert.equal(`${sum.toLocaleString("en-US")} samples`, samples);
    const starts = {
      SVG: /<svg/,
      HTML: /^<!doctype/,
      pprof: /^.\x8b/,
      speedscope: /parse_request/,
    };
    for (const [label, start] of Object.entries(starts)) {
      const link = await page.locator("#downloads a", { hasText: label }).evaluate((it) => it.href);
      assert.match((await (await page.request.get(link)).body()).toString("latin1"), start);
    }

    const folder = scratch("-command");
    mkdirSync(folder);
    const ran = runAsRoot(`${await page.textContent("#command")} && chmod a+r flame.html`, folder);
    assert.equal(ran.status, 0, ran.stderr);
    await page.goto(pathToFileURL(join(folder, "flame.html")).href);
    await shown(page);
    assert.equal((await textOf(page, "#summary")).split(" in ")[0], samples);
  }));

test("a wrong range or filter gets a message, and can be taken back", async () =>
  withHistory(
    [(await history).range],
    async (page) => {
      for (const [range, words] of [
        ["2020-01-01..2020-01-02", "the store holds"],
        ["soon", "`soon` is no time range"],
      ]) {
        await page.fill("#a", range);
        await page.keyboard.press("Enter");
        await page.locator("#message", { hasText: words }).waitFor();
      }
      await page.click("#clear");
      await page.fill("#filter-value", "nobody");
      await page.keyboard.press("Enter");
      await page.locator("#message", { hasText: "nothing that passes the filters" }).waitFor();
      await page.click("#filters button");
      await shown(page);
    },
    { expected: REFUSED },
  ));

test("the page follows the present, says when the daemon is down, and marks the gap", () =>
  withHistory(
    ["--comm", "service"],
    async (page) => {
      const first = await textOf(page, "#summary");
      await until("the graph grows", async () => (await textOf(page, "#summary")) !== first);

      await host.tell("stop");
      await page.locator("#timeline-message", { hasText: "no daemon is listening" }).waitFor();
      await page.locator("#message", { hasText: "start flamed" }).waitFor();
      await host.tell("start");
      await page.locator("#timeline-message").waitFor({ state: "hidden" });
      await page.locator(".gap:visible").first().waitFor();
      await shown(page);
    },
    { expected: REFUSED },
  ));

test("a file is served with filters and without a timeline", () =>
  withUi([folded("main;parse 1", "main;render 3"), "--hide", "main"], (url) =>
    withPage(url, async (page) => {
      await settled(page);
      assert.equal(await page.isVisible("#timeline"), false);
      assert.deepEqual(await namesAt(page, [0.1, 0.5], 1), ["parse", "render"]);
      await page.click("#filters button");
      await settled(page);
      assert.deepEqual(await namesAt(page, [0.5], 1), ["main"]);
    }),
  ));

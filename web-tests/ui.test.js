// `flamectl ui` against a real daemon. The tests share one history, and run in order.
import assert from "node:assert/strict";
import { readFileSync, renameSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { folded, withPage } from "./harness.js";
import { Host, seconds, until, withUi } from "./host.js";
import {
  download,
  dragAcross,
  REFUSED,
  refreshed,
  runShownCommand,
  settled,
  sumOf,
  typeInto,
  withHost,
} from "./ui-page.js";
import { namesAt, shown, textOf, tipAt } from "./viewer-page.js";

const SECONDS_A_SIDE = 12;

const host = new Host();
after(() => host.end());

const isQuota = (change) => change.function === "check_quota";
const shiftIn = (range) =>
  host.json(`changes ${range} --comm service`)?.shifts.find((it) => it.changes.some(isQuota));

/** A past range, in whose `middle` the service starts to call check_quota. */
const history = (async () => {
  await host.tell("./service & service=$!; start");
  await until("the daemon has warmed up", () => host.json("changes @0..now --comm service"));
  const start = seconds();
  await host.closed(start + SECONDS_A_SIDE);
  await host.tell("kill -USR1 $service");
  const regressed = seconds();
  let end = regressed + SECONDS_A_SIDE;
  // In the very range that the page gets: a shift that only just shows may not in a longer one.
  await until("the shift is plain", async () => {
    end = Math.max(end, seconds());
    await host.closed(end);
    return shiftIn(`@${start}..@${end}`);
  });
  return { range: `@${start}..@${end}`, middle: (regressed - start) / (end - start) };
})();

async function withHistory(args, inspect, options) {
  await history;
  await withHost(host, args, inspect, options);
}

function oddlyNamed(path) {
  renameSync(path, `${path} it's $(odd)`);
  return `${path} it's $(odd)`;
}

async function assertBlamesTheQuota(page) {
  assert.match(await textOf(page, "#command"), /^flamectl diff \S+ \S+ /);
  assert.match(await textOf(page, "#verdicts"), /^service .* cores .*check_quota/);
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
    await page.click("#services >> text=service");
    await page.selectOption("#filter-name", "focus");
    await page.fill("#filter-value", " parse_request|it's $(a) `b` <i> ");
    await page.keyboard.press("Enter");
    await page.locator("#command", { hasText: /--focus='parse_request.*<i>'/ }).waitFor();
    const samples = (await textOf(page, "#summary")).split(" in ")[0];

    const stacks = await download(page, "folded");
    for (const line of readFileSync(stacks, "utf8").trim().split("\n"))
      assert.match(line, /^service;.*;parse_request/);
    assert.equal(`${sumOf(stacks).toLocaleString("en-US")} samples`, samples);
    const starts = {
      SVG: /<svg/,
      HTML: /^<!doctype/,
      pprof: /^.\x8b/,
      speedscope: /parse_request/,
    };
    for (const [label, start] of Object.entries(starts)) {
      assert.match(readFileSync(await download(page, label), "latin1"), start);
    }

    await page.goto(pathToFileURL(await runShownCommand(page)).href);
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

test("with Live off, the address, the download and the command stay on what is on the screen", () =>
  withHistory(["--comm", "service"], async (page) => {
    await typeInto(page, "#range", "8s");
    await refreshed(page);
    await page.uncheck("#live");
    await settled(page);
    const [title, summary] = [await textOf(page, "#title"), await textOf(page, "#summary")];
    await host.closed(seconds() + 3);

    const samples = sumOf(await download(page, "folded"));
    assert.equal(`${samples.toLocaleString("en-US")} samples`, summary.split(" in ")[0]);
    const written = await runShownCommand(page);
    await page.reload();
    await settled(page);
    assert.deepEqual(
      [await textOf(page, "#title"), await textOf(page, "#summary")],
      [title, summary],
    );
    await page.check("#live");
    assert.equal(await page.inputValue("#range"), "8s");
    await page.goto(pathToFileURL(written).href);
    await shown(page);
    assert.equal(await textOf(page, "#summary"), summary);
  }));

test("a new history has no gap before it, and a live update keeps the tooltip and the focus", () =>
  withHistory(["--comm", "service"], async (page) => {
    assert.doesNotMatch(await textOf(page, "#notes"), /gap/);
    assert.equal(await page.locator(".gap:visible").count(), 0);

    const first = await tipAt(page, 0.5, 1);
    await page.focus("#services button");
    await refreshed(page);
    assert.equal(await page.isVisible("#tooltip"), true);
    const second = await textOf(page, "#tooltip");
    assert.match(second, /^service Total/);
    assert.notEqual(second, first);
    assert.equal(await textOf(page, ":focus"), "service");

    await page.focus("#chart");
    for (const _ of [1, 2, 3]) await page.keyboard.press("ArrowUp");
    await refreshed(page);
    assert.match(await textOf(page, "#status"), /^main /);
    assert.equal(await page.isVisible("#chart .cursor"), true);
  }));

test("through a stall and a restart of the daemon the graph stays, and the page catches up", () =>
  withHistory(
    ["--comm", "service"],
    async (page) => {
      await host.tell("kill -STOP $daemon");
      try {
        await page.locator("#trouble", { hasText: /Retrying: .*stopped answering/ }).waitFor();
        assert.deepEqual(await namesAt(page, [0.5], 1), ["service"]);
      } finally {
        await host.tell("kill -CONT $daemon");
      }
      await refreshed(page);
      await page.locator("#trouble").waitFor({ state: "hidden" });

      await host.tell("stop");
      await page.locator("#trouble", { hasText: "no daemon is listening" }).waitFor();
      assert.deepEqual(await namesAt(page, [0.5], 1), ["service"]);
      await page.click("#downloads >> text=SVG");
      await page.locator("#download-problem", { hasText: /flame.svg: no daemon/ }).waitFor();
      await host.tell("start");
      await page.locator("#trouble").waitFor({ state: "hidden" });
      await page.locator(".gap:visible").first().waitFor();
    },
    { expected: REFUSED },
  ));

test("a file is served with filters and without a timeline", () =>
  withUi([oddlyNamed(folded("main;parse 1", "main;render 3")), "--hide", "main"], (url) =>
    withPage(url, async (page) => {
      await settled(page);
      assert.equal(await page.isVisible("#timeline"), false);
      assert.deepEqual(await namesAt(page, [0.1, 0.5], 1), ["parse", "render"]);
      await page.click("#filters button");
      await settled(page);
      assert.deepEqual(await namesAt(page, [0.5], 1), ["main"]);
      await page.goto(pathToFileURL(await runShownCommand(page)).href);
      await shown(page);
      assert.deepEqual(await namesAt(page, [0.5], 1), ["main"]);
    }),
  ));

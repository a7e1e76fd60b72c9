import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { scratch, withPage } from "./harness.js";
import { runAsRoot, withUi } from "./host.js";
import { drag, namesAt, pixelsAt, shown, textOf, tipAt, withViewer } from "./viewer-page.js";

/** Three seconds at 100 Hz, in which `collect` runs from 1.5 s to 2 s and else `serve`. */
const TIMED = scratch(".cpuprofile");
const node = (id, functionName, children) => ({ id, callFrame: { functionName }, children });
const samples = Array.from({ length: 300 }, (_, at) => (at >= 150 && at < 200 ? 3 : 2));
writeFileSync(
  TIMED,
  JSON.stringify({
    nodes: [node(1, "(root)", [2, 3]), node(2, "serve", []), node(3, "collect", [])],
    startTime: 0,
    endTime: 3_000_000,
    samples,
    timeDeltas: samples.map((_, at) => (at ? 10_000 : 0)),
  }),
);

async function dragsOverTheCollection(page) {
  await shown(page);
  assert.deepEqual(await namesAt(page, [0.1, 0.9], 1), ["collect", "serve"]);
  await drag(page, "#heat-map", [290, 61], [290, 119]);
  assert.equal(await textOf(page, "#heat-caption"), "1.500 s to 2.000 s");
  assert.match(await textOf(page, "#summary"), /^50 samples in 500 ms/);
  assert.deepEqual(await namesAt(page, [0.1, 0.9], 1), ["collect", "collect"]);
}

test("a drag on the heat map gives the graph of that part of a second", () =>
  withViewer(["flamegraph", TIMED], async (page) => {
    await dragsOverTheCollection(page);
    await page.keyboard.press("ArrowLeft");
    assert.deepEqual(await namesAt(page, [0.1], 1), ["serve"]);
    await page.click("#heat-clear");
    await page.keyboard.press("m");
    assert.match(await textOf(page, "#summary"), /^3 s in 3 s/);
  }));

test("flamectl ui shows the heat map of a file", () =>
  withUi([TIMED], (url) => withPage(url, dragsOverTheCollection)));

test("a stretch without samples gets a message", () =>
  withViewer(
    ["flamegraph", TIMED],
    async (page) => assert.match(await textOf(page, "#message"), /^No samples in this stretch/),
    { hash: "#time=8-9" },
  ));

test("a recording of wall time has a heat map, and is hatched where it waited", () => {
  const path = scratch(".html");
  const work = "sleep 1; i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done";
  const ran = runAsRoot(
    `flamectl record --mode wall -o ${path} -- sh -c '${work}' && chmod a+r ${path}`,
  );
  assert.equal(ran.status, 0, ran.stderr);
  return withPage(pathToFileURL(path).href, async (page) => {
    await shown(page);
    assert.equal(await page.isVisible("#heat-map"), true);
    assert.match(await textOf(page, "#legend"), /waiting$/);
    assert.match(await tipAt(page, 0.5, 0), /^all Total [\d.]+ s, .* Waiting [\d.]+ s/);
    const colorsAt = async (share) => new Set((await pixelsAt(page, share, 0, 4)).map(String)).size;
    assert.equal(await colorsAt(0), 1);
    assert.ok((await colorsAt(0.99)) > 1);
  });
});

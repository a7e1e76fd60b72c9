import assert from "node:assert/strict";
import { test } from "node:test";
import { folded } from "./harness.js";
import { hueAt, namesAt, tableRows, textOf, tipAt, withViewer } from "./viewer-page.js";

// Each is as wide as its larger side: cache 20%, gzip 30%, parse 30% and render 20%, of 120%.
const DIFF = [
  "diff",
  folded("main;cache 2400", "main;gzip;deflate 3600", "serve;parse 1600", "serve;render 2400"),
  folded("main;gzip;deflate 1600", "serve;parse 3600", "serve;render 2390", "serve;tls 2410"),
];
const MIDDLES = [0.08, 0.3, 0.55, 0.75, 0.92];

test("a comparison shows what grew, fell, came and went, and greys out noise", () =>
  withViewer(DIFF, async (page) => {
    assert.deepEqual(await namesAt(page, MIDDLES, 2), ["cache", "gzip", "parse", "render", "tls"]);
    const [hues, changes] = [[], []];
    for (const share of MIDDLES) {
      hues.push(await hueAt(page, share, 2));
      changes.push((await tipAt(page, share, 2)).split("Change ")[1]);
    }
    assert.deepEqual(hues, ["blue", "blue", "orange", "grey", "orange"]);
    assert.deepEqual(changes, [
      "−24.00%, vanished",
      "−20.00%, ×0.444",
      "+20.00%, ×2.25",
      "−0.10%, within noise",
      "+24.10%, new",
    ]);
    await page.fill("#search", "parse");
    assert.equal(await textOf(page, "#matched"), "16.00% → 36.00% matched");
  }));

test("the table, the sandwich and each side alone are of the same comparison", () =>
  withViewer(DIFF, async (page) => {
    await page.click("#view-table");
    assert.equal(
      (await tableRows(page))[0],
      "+24.10% | 0.00% | 24.10% | +24.10% | 0.00% | 24.10% | tls",
    );
    assert.equal(await page.locator("tr:has-text('render') .noise").count(), 2);
    assert.equal(await page.locator("tr:has-text('deflate') .fell").count(), 2);
    await page.click("td >> text=deflate");
    assert.match(await tipAt(page, 0.5, 1, "callers"), /^gzip .* −20.00%, ×0.444$/);

    await page.click("#view-flame");
    await page.selectOption("#metric", "before");
    assert.deepEqual(await namesAt(page, [0.1, 0.95], 2), ["cache", "render"]);
    await page.selectOption("#metric", "after");
    assert.deepEqual(await namesAt(page, [0.1, 0.95], 2), ["gzip", "tls"]);
  }));

test("work that only moved to another caller is no change of its function", () =>
  withViewer(
    ["diff", folded("a;copy 5000", "idle 5000"), folded("b;copy 5020", "idle 4980")],
    async (page) => {
      assert.equal(await hueAt(page, 0.5, 2), "purple");
      assert.match(await tipAt(page, 0.5, 1), /^b .* moved$/);
      assert.match(await textOf(page, "#legend"), /moved/);
      await page.check("#reverse");
      assert.match(await tipAt(page, 0.2, 1), /^copy .* within noise$/);
      assert.match(await tipAt(page, 0.2, 2), /^a .* moved$/);
      await page.click("#view-table");
      assert.equal(await page.locator("tr:has-text('copy') .noise").count(), 2);
    },
  ));

test("two columns of folded weights are a comparison, with no claim about noise", () =>
  withViewer(["flamegraph", folded("main;a 10 11", "main;b 10 10")], async (page) => {
    assert.equal(await textOf(page, "#summary"), "20 → 21, +1");
    assert.deepEqual([await hueAt(page, 0.2, 2), await hueAt(page, 0.8, 2)], ["orange", "grey"]);
    assert.match(await textOf(page, "#legend"), /unchanged$/);
  }));

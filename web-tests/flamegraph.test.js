import assert from "node:assert/strict";
import { test } from "node:test";
import { folded, frame, widthOf, withPicture } from "./harness.js";

const LONG_NAME = "a_name_far_too_long_for_its_frame";
const SERVICE = folded(
  "main;parse;lex 20",
  "main;parse;parse;lex 18",
  `main;parse;${LONG_NAME} 2`,
  "main;render;write_[k] 60",
);

test("a click zooms to a frame, and Reset goes back", () =>
  withPicture(["flamegraph", SERVICE], async (page) => {
    assert.equal(await widthOf(page, "parse"), 400);
    await frame(page, "parse").click();
    assert.equal(await widthOf(page, "parse"), 1000);
    assert.equal(await widthOf(page, "lex"), 500);
    assert.equal(await frame(page, "render").isVisible(), false);

    await frame(page, LONG_NAME).click();
    assert.equal(await frame(page, LONG_NAME).locator("text").textContent(), LONG_NAME);

    await page.click("#reset");
    assert.equal(await widthOf(page, "parse"), 400);
    assert.equal(await widthOf(page, "render"), 600);
  }));

test("search marks frames and counts nested matches once", () =>
  withPicture(["flamegraph", SERVICE], async (page) => {
    await page.keyboard.press("/");
    await page.keyboard.type("^(parse|lex)$");
    assert.equal(await page.textContent("#matched"), "Matched 40.00%");
    assert.equal(await page.locator(".match").count(), 4);

    await page.fill("#search", "(");
    assert.equal(await page.textContent("#matched"), "Not a valid regex");

    await page.fill("#search", "write");
    await page.keyboard.press("Escape");
    assert.equal(await page.locator(".match").count(), 0);
    assert.equal(await page.locator("#search").evaluate((input) => input.value), "");
  }));

test("hovering shows a frame's weight", () =>
  withPicture(["flamegraph", SERVICE], async (page) => {
    await frame(page, "render").hover();
    assert.equal(await page.textContent("#details"), "render (60 samples, 60.00%)");
  }));

test("the picture is whole with scripts off", () =>
  withPicture(
    ["flamegraph", SERVICE, "--width", "524"],
    async (page) => {
      assert.equal(await widthOf(page, "render"), 300);
      assert.equal(await frame(page, "render").locator("text").textContent(), "render");
      assert.equal(await page.locator("#search").count(), 0);
    },
    { javaScriptEnabled: false },
  ));

test("a long name loses its packages first, with scripts or without", async () => {
  const profile = folded("service::codec::json::parse 1", "other 9");
  for (const javaScriptEnabled of [true, false]) {
    await withPicture(
      ["flamegraph", profile, "--width", "1024"],
      async (page) => {
        await page.evaluate(() => document.querySelector("#reset")?.click());
        const label = frame(page, "service::codec::json::parse").locator("text");
        assert.equal(await label.textContent(), "…json::parse");
      },
      { javaScriptEnabled },
    );
  }
});

test("markup in names and titles stays text", async () => {
  const names = ["</title><script>alert(1)</script>", ']]><a onload="alert(2)">', "a&b 解析 (x)"];
  const profile = folded(...names.map((name) => `${name} 1`), "bell\u0007 1");
  await withPicture(["flamegraph", profile, "--title", names[0]], async (page) => {
    assert.equal(await page.locator("script").count(), 1);
    assert.equal(await page.textContent("#title"), names[0]);
    const labels = [];
    for (const group of await page.locator("#frames > g").all()) {
      await group.click();
      labels.push(await group.locator("text").textContent());
      await page.click("#reset");
    }
    assert.deepEqual(labels, ["all", ...names, "bell\\u{7}"]);
  });
});

test("a tall picture opens at its root with the controls in sight", () =>
  withPicture(["flamegraph", folded(`${"f;".repeat(200)}leaf 1`)], async (page) => {
    await page.waitForFunction(() => {
      const { top } = document.querySelector("#search").getBoundingClientRect();
      return top >= 0 && top < 40 && window.scrollY > 0;
    });
    const { y } = await frame(page, "all").boundingBox();
    assert.ok(y > 500 && y < 600, `the root is at ${y}`);
  }));

test("a differential graph shows new and vanished stacks, and zooms", () => {
  const sides = [folded("main;old 300", "main;same 700"), folded("main;new 300", "main;same 700")];
  return withPicture(["diff", ...sides], async (page) => {
    for (const [name, facts] of [
      ["old", "30.00% → 0.00%, -30.00%, vanished"],
      ["new", "0.00% → 30.00%, +30.00%, new"],
      ["same", "70.00% → 70.00%, +0.00%, within noise"],
    ]) {
      await frame(page, name).hover();
      assert.equal(await page.textContent("#details"), `${name} (${facts})`);
    }
    await frame(page, "old").click();
    assert.equal(await widthOf(page, "old"), 1000);
  });
});

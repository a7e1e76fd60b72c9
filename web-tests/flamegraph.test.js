import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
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
    assert.equal(await page.textContent("#details"), "render (60, 60.00%)");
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
      return top >= 0 && top < 80 && window.scrollY > 0;
    });
    const { y } = await frame(page, "all").boundingBox();
    assert.ok(y > 500 && y < 600, `the root is at ${y}`);
  }));

test("a differential graph shows new and vanished stacks, and zooms", () => {
  const sides = [folded("load;old 300", "main;same 700"), folded("main;new 300", "main;same 700")];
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

/** Presses these keys, and returns the name of the frame that the keyboard is then on. */
async function afterKeys(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  return (await page.textContent("#details")).split(" (")[0];
}

test("the keyboard walks the frames, zooms and steps through matches", () =>
  withPicture(["flamegraph", SERVICE], async (page) => {
    assert.equal(await afterKeys(page, "ArrowUp"), "all");
    assert.equal(await afterKeys(page, "ArrowUp", "ArrowUp"), "render");
    assert.equal(await afterKeys(page, "ArrowLeft", "ArrowLeft", "Enter"), "parse");
    assert.equal(await widthOf(page, "parse"), 1000);
    assert.equal(await afterKeys(page, "Backspace", "ArrowDown"), "main");
    assert.equal(await widthOf(page, "parse"), 400);

    await page.keyboard.press("Control+f");
    await page.keyboard.type("lex|write");
    assert.equal(await afterKeys(page, "Enter"), "write_[k]");
    assert.equal(await afterKeys(page, "Enter"), "lex");
    await page.keyboard.press("Escape");
    assert.equal(await page.locator(".cursor").count(), 0);
  }));

test("the halves of a sandwich zoom and count their matches apart", () => {
  const profile = folded("main;a;f;lex 10", "main;b;f;read 30", "main;other 60");
  return withPicture(["flamegraph", profile, "--sandwich", "f"], async (page) => {
    await frame(page, "a").click();
    assert.deepEqual([await widthOf(page, "a"), await widthOf(page, "lex")], [1000, 250]);
    await frame(page, "lex").click();
    assert.deepEqual([await widthOf(page, "a"), await widthOf(page, "lex")], [1000, 1000]);
    await frame(page, "f").click();
    assert.deepEqual([await widthOf(page, "a"), await widthOf(page, "lex")], [250, 250]);

    await page.fill("#search", "main|read");
    assert.equal(await page.textContent("#matched"), "Callees 75.00%, callers 100.00%");
  });
});

test("a reset goes back to the scale of --total", () =>
  withPicture(["flamegraph", SERVICE, "--total", "200"], async (page) => {
    await frame(page, "parse").click();
    assert.equal(await widthOf(page, "parse"), 1000);
    await page.keyboard.press("Escape");
    assert.equal(await widthOf(page, "all"), 500);
  }));

test("a link opens on a click, and zooms with Ctrl", () => {
  const links = folded("parse\thref=#parse\ttitle=See (the) docs\tonclick=alert(1)");
  const flags = ["--nameattr", links, "--nametype", "Function:"];
  return withPicture(["flamegraph", SERVICE, ...flags], async (page) => {
    const link = page.locator("#frames > a").first();
    await link.click({ modifiers: ["Control"] });
    assert.equal(await page.textContent("#details"), "Function: parse: See (the) docs");
    assert.equal(await frame(page, "render").isVisible(), false);
    assert.doesNotMatch(page.url(), /#/);
    await link.click();
    assert.match(page.url(), /#parse$/);
  });
});

test("a search can come from the address, and fills matches with --search-color", () =>
  withPicture(["flamegraph", SERVICE, "--search-color", "#e600e6"], async (page) => {
    await page.goto(`${page.url()}?s=render`);
    assert.equal(await page.textContent("#matched"), "Matched 60.00%");
    const fill = await page.locator(".match rect").evaluate((it) => getComputedStyle(it).fill);
    assert.equal(fill, "rgb(230, 0, 230)");
  }));

test("labels are cut alike with scripts and without, and stay inside their frames", async () => {
  const names = [
    "解析処理を行う関数の名前はとても長い",
    "функция_разбора_очень_длинная",
    "e\u0301".repeat(30),
    "🔥".repeat(20),
    "<alloc::vec::Vec<T> as core::ops::Drop>::drop",
    "a_kernel_function.isra.0_[k]",
    "java.util.HashMap.resize",
  ];
  const profile = folded(...names.map((name) => `${name} 1`), "rest 3");
  const seen = [];
  for (const javaScriptEnabled of [true, false]) {
    await withPicture(
      ["flamegraph", profile, "--width", "1024"],
      async (page) => {
        await page.evaluate(() => document.querySelector("#reset")?.click());
        seen.push(await page.locator("#frames text").allTextContents());
        const spills = await page.$$eval("#frames > g", (groups) =>
          groups.filter((it) => it.children[2].getBBox().width > it.children[1].getBBox().width),
        );
        assert.equal(spills.length, 0);
      },
      { javaScriptEnabled },
    );
  }
  assert.deepEqual(seen[0], seen[1]);
  assert.ok(seen[0].includes("解析処理を行…") && seen[0].includes("…drop"), `${seen[0]}`);
});

test("in an <img> the frames are painted", () =>
  withPicture(["flamegraph", SERVICE], async (page) => {
    const box = frame(page, "render").locator("rect");
    const [fill, y] = [await box.getAttribute("fill"), Number(await box.getAttribute("y"))];
    const svg = readFileSync(new URL(page.url()), "base64");
    await page.goto("about:blank");
    const painted = await page.evaluate(
      async ([svg, y]) => {
        const image = new Image();
        image.src = `data:image/svg+xml;base64,${svg}`;
        await image.decode();
        const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return [...canvas.getImageData(1100, y + 8, 1, 1).data.slice(0, 3)];
      },
      [svg, y],
    );
    assert.equal(`#${Buffer.from(painted).toString("hex")}`, fill);
  }));

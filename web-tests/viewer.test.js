import assert from "node:assert/strict";
import { test } from "node:test";
import { folded } from "./harness.js";
import {
  clickAt,
  drag,
  hueAt,
  namesAt,
  shown,
  tableRows,
  textOf,
  tipAt,
  withViewer,
} from "./viewer-page.js";

const SERVICE = [
  "flamegraph",
  "--unit=samples",
  folded(
    "main;parse;lex 20",
    "main;parse;parse;lex 15",
    "main;parse 5",
    "main;render;lex 10",
    "main;render;write_[k] 30",
    "main;render;zip_[j] 20",
  ),
];

test("a click zooms, and the URL, Back and Reset keep and undo it", () =>
  withViewer(SERVICE, async (page) => {
    assert.equal(await textOf(page, "#summary"), "100 samples");
    assert.equal(
      await tipAt(page, 0.2, 2),
      "parse native Total 40 samples, 40.00% Self 5 samples, 5.00%",
    );
    await clickAt(page, 0.2, 2);
    assert.deepEqual(await namesAt(page, [0.45, 0.55, 0.95], 3), ["lex", "parse", null]);

    await page.reload();
    await shown(page);
    assert.deepEqual(await namesAt(page, [0.9], 2), ["parse"]);
    await page.click("#reset");
    assert.deepEqual(await namesAt(page, [0.9], 2), ["render"]);
    await page.goBack();
    await page.locator("#reset:enabled").waitFor();
    assert.deepEqual(await namesAt(page, [0.9], 2), ["parse"]);
  }));

test("the icicle hangs, left-heavy sorts by weight, and reverse starts from the leaves", () =>
  withViewer(SERVICE, async (page) => {
    await page.click("text=Icicle");
    assert.equal(await page.locator("#chart.upwards").count(), 0);
    assert.deepEqual(await namesAt(page, [0.1, 0.9], 2), ["parse", "render"]);
    await page.click("text=Left-heavy");
    assert.deepEqual(await namesAt(page, [0.1, 0.4, 0.55], 3), ["write", "zip", "lex"]);
    await page.check("#reverse");
    assert.equal(await tipAt(page, 0.1, 1), "lex native Total 45 samples, 45.00%");
    assert.deepEqual(await namesAt(page, [0.1, 0.4], 2), ["parse", "render"]);
  }));

test("reverse keeps the roots that name a process", () =>
  withViewer([...SERVICE, "--reverse", "--keep-roots", "1"], async (page) => {
    assert.deepEqual(await namesAt(page, [0.1, 0.9], 1), ["main", "main"]);
    assert.deepEqual(await namesAt(page, [0.1, 0.9], 2), ["lex", "zip"]);
  }));

test("the table sorts, counts recursion once, and opens a sandwich", () =>
  withViewer(SERVICE, async (page) => {
    await page.click("#view-table");
    assert.equal((await tableRows(page))[0], "45 samples 45.00% | 45 samples 45.00% | lex");
    await page.click("th >> text=Total");
    assert.equal((await tableRows(page))[3], "5 samples 5.00% | 40 samples 40.00% | parse");
    await page.click("th >> text=Total");
    assert.match((await tableRows(page))[0], /zip JIT$/);

    await page.click("td >> text=lex");
    assert.match(await tipAt(page, 0.1, 1, "callers"), /^parse native Total 35 samples/);
    assert.match(await tipAt(page, 0.9, 1, "callers"), /^render native Total 10 samples/);
    await page.click("td >> text=parse");
    assert.match(await tipAt(page, 0.5, 0, "callees"), /^parse native Total 40 samples/);
    assert.deepEqual(await namesAt(page, [0.4, 0.6], 1, "callees"), ["lex", "parse"]);
  }));

test("search marks frames, counts nested matches once, and narrows the table", () =>
  withViewer(SERVICE, async (page) => {
    await page.keyboard.type("/^(parse|ALL)|zip");
    assert.equal(await textOf(page, "#matched"), "60.00% matched");
    assert.deepEqual([await hueAt(page, 0.2, 2), await hueAt(page, 0.7, 2)], ["pink", "faded"]);
    await page.click("#view-table");
    assert.equal((await tableRows(page)).length, 2);
    await page.fill("#search", "all");
    assert.equal(await textOf(page, "#message"), "No function matches the search.");
    await page.fill("#search", "(");
    assert.equal(await textOf(page, "#matched"), "Unterminated group");
  }));

test("the keyboard alone moves, zooms and changes the view", () =>
  withViewer(SERVICE, async (page) => {
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("ArrowUp", "ArrowUp", "ArrowLeft");
    assert.match(await textOf(page, "#status"), /^parse native Total 40 samples/);
    await press("Enter");
    assert.match(page.url(), /#zoom=/);
    await press("Backspace", "Backspace");
    assert.doesNotMatch(page.url(), /zoom=/);
    await press("s", "ArrowUp");
    assert.match(page.url(), /view=sandwich&function=zip/);
    await press("5", "?");
    assert.equal(await page.isVisible("#sandwich"), false);
    assert.equal(await page.isVisible("#help"), true);
  }));

for (const colorScheme of ["light", "dark"]) {
  test(`colours tell the kinds of code apart on a ${colorScheme} system, and t turns the theme`, () =>
    withViewer(
      SERVICE,
      async (page) => {
        const hues = [];
        for (const share of [0.45, 0.6, 0.9]) hues.push(await hueAt(page, share, 3));
        assert.deepEqual(hues, ["orange", "blue", "green"]);
        assert.equal(await textOf(page, "#legend"), "nativekernelJIT");
        const isWhite = async () =>
          (await page.evaluate(() => getComputedStyle(document.body).backgroundColor)) ===
          "rgb(255, 255, 255)";
        assert.equal(await isWhite(), colorScheme === "light");
        await page.keyboard.press("t");
        assert.equal(await isWhite(), colorScheme === "dark");
      },
      { colorScheme },
    ));
}

test("weights are shown in their own units", async () => {
  const profile = folded("main 1572864");
  for (const [unit, text] of [
    [null, "Weight: 1,572,864"],
    ["us", "1.57 s"],
    ["ns", "1.57 ms"],
    ["bytes", "1.5 MiB"],
    ["constructor", "1,572,864 constructor"],
  ]) {
    await withViewer(["flamegraph", profile, ...(unit ? ["--unit", unit] : [])], async (page) => {
      assert.equal(await textOf(page, "#summary"), text);
    });
  }
});

test("markup in names and titles stays text, and the page may not use the network", () => {
  const name = `</script><!--<script>alert(1)</script>]]><img src=x onerror=alert(2)>&"解析😀`;
  return withViewer(
    ["flamegraph", folded(`${name};\u001b[31mred 1`), "--title", `</title>${name}`],
    async (page) => {
      assert.equal(await page.title(), `</title>${name}`);
      assert.equal(await page.textContent("h1"), `</title>${name}`);
      assert.deepEqual(await namesAt(page, [0.5], 1), [name]);
      await page.click("#view-table");
      assert.deepEqual(await page.locator("td.name").allTextContents(), ["\\u{1b}[31mred", name]);
      assert.equal(await page.locator("img").count(), 0);
      await assert.rejects(page.evaluate(() => fetch("data:,allowed-without-a-policy")));
    },
    { expected: /Content Security Policy/ },
  );
});

test("a stack of 20,000 frames scrolls, and thin frames can be reached", () => {
  const thin = Array.from({ length: 5000 }, (_, at) => `wide;f${at} 1`);
  return withViewer(
    ["flamegraph", "--inverted", folded(`${"deep;".repeat(19_999)}bottom 5000`, ...thin)],
    async (page) => {
      assert.equal(await tipAt(page, 0.75, 2), "5000 frames too thin to draw");
      await drag(page, ".overview", [30, 10], [30, 490]);
      const { x, y, height } = await page.locator("#chart").boundingBox();
      await page.mouse.move(x + 100, y + height - 10);
      assert.match(await textOf(page, "#tooltip"), /^bottom /);
      await page.click("#view-table");
      await page.fill("#search", "f4999");
      assert.deepEqual(await tableRows(page), ["1 0.01% | 1 0.01% | f4999"]);
    },
  );
});

test("the flags of a picture choose the first view", () =>
  withViewer([...SERVICE, "--sandwich", "render"], async (page) => {
    assert.deepEqual(await namesAt(page, [0.1], 1, "callees"), ["write"]);
  }));

test("a URL with nonsense in it shows the whole graph", () =>
  withViewer(
    SERVICE,
    async (page) => assert.deepEqual(await namesAt(page, [0.2, 0.9], 2), ["parse", "render"]),
    { hash: "#view=x&zoom=%&metric=y&time=1-2&sort=z" },
  ));

test("a profile without weight gets a message", () =>
  withViewer(["flamegraph", folded("main 0")], async (page) => {
    assert.equal(await textOf(page, "#message"), "This profile has no weight.");
  }));

test("a reversed graph of the square of many frames is refused", () => {
  const nodes = Array.from({ length: 6000 }, (_, at) => ({
    id: at + 1,
    callFrame: { functionName: `f${at}` },
    children: at < 5999 ? [at + 2] : [],
    hitCount: 1,
  }));
  const profile = folded(JSON.stringify({ nodes, startTime: 0, endTime: 1 }));
  return withViewer(["flamegraph", profile, "--reverse"], async (page) => {
    assert.match(await textOf(page, "#message"), /^The callers would take over/);
  });
});

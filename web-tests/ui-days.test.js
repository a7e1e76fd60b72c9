// `flamectl ui` on the four made-up days of flamed/examples/four-days.rs, which a real daemon serves.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { frame, widthOf, withPage } from "./harness.js";
import { Host, until } from "./host.js";
import { download, dragAcross, runShownCommand, settled, typeInto, withHost } from "./ui-page.js";
import { namesAt, shown, textOf } from "./viewer-page.js";

const host = new Host();
after(() => host.end());

const days = (async () => {
  await host.tell("$programs/examples/four-days store; start --watcher=false");
  await until("the daemon answers", () => host.json("status"));
})();

async function withDays(inspect, options) {
  await days;
  await withHost(host, ["7d"], inspect, { viewport: { width: 1440, height: 900 }, ...options });
}

async function compare(page) {
  await dragAcross(page, 0.3, 0.45);
  await dragAcross(page, 0.55, 0.7);
}

/** Runs `inspect` on the page, on its HTML download, and on what its command writes. */
async function onAllThree(page, inspect) {
  await inspect(page);
  for (const path of [await download(page, "HTML"), await runShownCommand(page)]) {
    await withPage(pathToFileURL(path).href, (copy) => shown(copy).then(() => inspect(copy)));
  }
}

async function withSvg(page, inspect) {
  await withPage(pathToFileURL(await download(page, "SVG")).href, inspect);
}

test("twelve services, their deploys and a gap are on the timeline, in colours that stay", () =>
  withDays(async (page) => {
    const keys = () =>
      page
        .locator("#services button")
        .evaluateAll((all) =>
          all.map((it) => [it.textContent, it.firstChild.style.backgroundColor]),
        );
    const first = await keys();
    assert.deepEqual([first.length, first[0][0], first[1][0]], [9, "shop", "nginx.service"]);
    assert.match(first[8][0], /^\d+ more$/);
    assert.equal(new Set(first.map(([, color]) => color)).size, 9);
    assert.deepEqual(await page.locator(".mark").allTextContents(), [
      "OOM kill: cache",
      "new build: shop",
      "restart: nginx.service",
    ]);
    assert.match(await textOf(page, "#notes"), /gap: .* \(3h\)/);

    await typeInto(page, "#range", "70h..50h");
    await page.locator(".mark").first().waitFor({ state: "detached" });
    await page.reload();
    await page.locator("#services button").first().waitFor();
    assert.deepEqual(
      Object.fromEntries((await keys()).slice(0, 8)),
      Object.fromEntries(first.slice(0, 8)),
    );

    assert.ok((await page.locator("#service-names option").allTextContents()).includes("backup"));
    await typeInto(page, "#filter-value", "  backup ");
    assert.deepEqual(await namesAt(page, [0.5], 1), ["backup"]);
  }));

test("a click on a new build gives its verdict, and one on that its frame", () =>
  withDays(async (page) => {
    await page.click(".mark:has-text('new build')");
    await settled(page);
    assert.match(await textOf(page, "#title"), /^Before: .+ to .+ · After: .+ to .+$/);
    assert.match(
      await textOf(page, "#verdicts"),
      /^shop [\d.]+ → [\d.]+ cores apply_discounts takes .*, after a new build at /,
    );
    await page.click("#verdicts .sentence");
    await onAllThree(page, async (it) => {
      assert.deepEqual(await namesAt(it, [0.02, 0.98], 5), ["apply_discounts", "apply_discounts"]);
      assert.match(await textOf(it, "#verdicts"), /apply_discounts/);
    });
    await withSvg(page, async (svg) =>
      assert.equal(await widthOf(svg, "apply_discounts"), await widthOf(svg, "all")),
    );
  }));

test("the first screen lists a finding, which opens its comparison in its history", () =>
  withDays(async (page) => {
    assert.match(
      await textOf(page, "#findings"),
      /^Finding at \S+ \S+ \S+ auth: <b>check_token<\/b> waits for a lock$/,
    );
    await page.click("#findings .sentence");
    await settled(page);
    assert.equal(await textOf(page, "#modes [aria-pressed=true]"), "Waits");
    assert.match(await textOf(page, "#verdicts"), /^auth .*threads.*check_token.*lock/);
    assert.equal(await page.isVisible("#findings"), false);
    await page.locator("#services >> text=shop").waitFor({ state: "detached" });
    // The daemon's own waits may follow, but not the mailer's 50 threads that only sleep.
    const services = await page.locator("#services button").allTextContents();
    assert.deepEqual(services.slice(0, 2), ["auth", "postgres"]);
  }));

test("a verdict on memory leads from the graph of CPU time to its own", () =>
  withDays(async (page) => {
    await typeInto(page, "#a", "10h..7h");
    await typeInto(page, "#b", "4h..1h");
    await page.click("#verdicts .sentence:has-text('remember')");
    await settled(page);
    assert.match(await textOf(page, "#command"), / --mode=memory /);
    assert.match(await textOf(page, "#summary"), /^1.[45]\d GiB → 2.\d+ GiB/);
    assert.deepEqual(await namesAt(page, [0.02, 0.98], 5), ["remember", "remember"]);
    await page.locator("#services >> text=shop").waitFor({ state: "detached" });
    await page.hover("#plot", { position: { x: 300, y: 80 } });
    assert.match(await textOf(page, "#tooltip"), /1.\d+ GiB ?postgres/);
    await page.click("#modes >> text=CPU");
    await page.locator("#services >> text=shop").waitFor();
  }));

test("the downloads and the command follow the view and the side", () =>
  withDays(async (page) => {
    await compare(page);
    await page.click("#view-icicle");
    await page.check("#reverse");
    await onAllThree(page, async (it) => {
      assert.equal(await it.getAttribute("#view-icicle", "aria-pressed"), "true");
      assert.deepEqual(await namesAt(it, [0.005], 2), ["auth_work"]);
    });
    await withSvg(page, async (svg) => {
      assert.equal(await svg.getAttribute("svg", "data-inverted"), "true");
      assert.match(await frame(svg, "auth_work").getAttribute("data-cell"), /^2 /);
    });

    await page.click("#view-sandwich");
    await page.fill("#search", "parse_order");
    await page.selectOption("#metric", "before");
    assert.ok(
      (await textOf(page, "#command")).startsWith(
        `flamectl flamegraph ${await page.inputValue("#a")} -o`,
      ),
    );
    await onAllThree(page, async (it) => {
      assert.equal(await textOf(it, "#sandwich h2"), "Callers of parse_order");
      assert.doesNotMatch(await textOf(it, "#legend"), /grew/);
    });
    await withSvg(page, async (svg) =>
      assert.match(await svg.textContent("#frames > g title"), /^parse_order \([\d,]+ samples/),
    );

    await page.click("#clear");
    await compare(page);
    assert.equal(await page.inputValue("#metric"), "difference");
  }));

test("a range in B alone is compared with the time before it", () =>
  withDays(async (page) => {
    await typeInto(page, "#b", "47h..45h");
    const [[start, middle], [alsoMiddle, end]] = [
      await page.inputValue("#a"),
      await page.inputValue("#b"),
    ].map((it) => it.split("..").map(Date.parse));
    assert.deepEqual([middle, middle - start, end - middle], [alsoMiddle, 7_200_000, 7_200_000]);
    await page.locator(".chosen.b").waitFor();
    assert.match(await textOf(page, "#command"), /^flamectl diff /);
  }));

test("times are the host's, and say so, whatever the browser's zone", () =>
  withDays(
    async (page) => {
      await dragAcross(page, 0.3, 0.45);
      const [start] = (await page.inputValue("#a")).split("..");
      assert.match(start, /\+05:30$/);
      const written = start.slice(0, 19).replace("T", " ");
      assert.match(await textOf(page, "#title"), new RegExp(`^${written} .*IST`));
      await page.hover(".mark:has-text('restart')");
      const restart = (await textOf(page, "#tooltip")).match(/^(\S+) (\S+) IST restart/);
      const hoursAgo = (Date.now() - Date.parse(`${restart[1]}T${restart[2]}+05:30`)) / 3.6e6;
      assert.ok(hoursAgo >= 24 && hoursAgo < 25, `${hoursAgo}`);
    },
    { prefix: "env TZ=IST-5:30", timezoneId: "America/Los_Angeles" },
  ));

test("a frame's menu sets the filters", () =>
  withDays(async (page) => {
    await page.click("#services >> text=shop");
    await settled(page);
    await page.click("#view-table");
    for (const [name, action] of [
      ["serve", "Hide"],
      ["main", "Hide"],
      ["parse_order", "Focus"],
    ]) {
      await page.click(`#table td[title=${name}]`, { button: "right" });
      await page.click(`#menu >> text=${action}`);
      await settled(page);
    }
    assert.match(
      await textOf(page, "#command"),
      / --hide='\^serve\$\|\^main\$' --focus='\^parse_order\$' /,
    );
    await page.click("#view-flame");
    assert.deepEqual(await namesAt(page, [0.5], 3), ["parse_order"]);
  }));

test("at the width of a phone nothing is cut off", () =>
  withDays(
    async (page) => {
      await compare(page);
      const overflowing = await page.evaluate(() =>
        ["html", "#title", "#summary", "#verdicts", "#legend", "#export"].filter((selector) => {
          const element = document.querySelector(selector);
          return (
            element.scrollWidth > element.clientWidth ||
            element.getBoundingClientRect().right > innerWidth
          );
        }),
      );
      assert.deepEqual(overflowing, []);
      assert.match(await textOf(page, "#summary"), /cores → .* cores/);
    },
    { viewport: { width: 375, height: 700 } },
  ));

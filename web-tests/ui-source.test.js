// From a verdict to the line: a real Python service of an ordinary user is deployed anew, on a host
// that ships to a real ClickHouse.
import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { withPage } from "./harness.js";
import { AS_NOBODY, Host, seconds, until } from "./host.js";
import { download, runShownCommand, typeInto, withHost } from "./ui-page.js";
import { namesAt, textOf } from "./viewer-page.js";

// Held to its share of a busy machine, it would take no more time after the release than before.
const SHOP = `nice -n -20 ${AS_NOBODY} /usr/bin/python3 $PWD/shop.py & shop=$!`;
const END = "kill $shop; wait $shop 2>/dev/null";
const RELEASE = String.raw`sed -i 's/^ROUNDS = 1/\n\n\nROUNDS = 20/' shop.py`;
/** A service has a start once it is 5 s old. */
const SECONDS_A_SIDE = 9;
const HOT_LINE =
  /^\S+ cores\|\S+ cores\|\+\S+ cores\|18\| +total \+= number \* number {2}# <b>checked<\/b>$/;

const host = new Host();
after(() => host.end());

const sides = (async () => {
  const port = await freePort();
  writeFileSync(join(host.folder, "clickhouse.xml"), clickHouseConfig(port));
  await host.tell(
    "/usr/sbin/clickhouse-server --config-file=clickhouse.xml >clickhouse.log 2>&1 &",
  );
  await host.tell(
    `start --clickhouse http://127.0.0.1:${port} --clickhouse-interval 1s; ./service &`,
  );
  const side = async (command) => {
    await host.tell(command);
    const told = seconds();
    await until("the shop is sampled", () => host.json(`source validate_coupon @${told}..now`));
    const start = seconds();
    await host.closed(start + SECONDS_A_SIDE);
    return `@${start}..@${start + SECONDS_A_SIDE}`;
  };
  const ranges = [await side(SHOP), await side(`${END}; ${RELEASE}; ${SHOP}`)];
  await host.tell(END);
  return ranges;
})();

/** Below those that the kernel hands out, so that it stays free until its server is up. */
async function freePort() {
  const port = randomInt(12_000, 32_000);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch (error) {
    if (error.code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(server.close(), "close");
  return port;
}

function clickHouseConfig(port) {
  return `<yandex>
    <logger><level>warning</level><console>1</console></logger>
    <listen_host>127.0.0.1</listen_host><http_port>${port}</http_port><path>${host.folder}/clickhouse/</path>
    <mark_cache_size>268435456</mark_cache_size><users_config>${host.folder}/clickhouse.xml</users_config>
    <users><default><password/><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default></users>
    <profiles><default/></profiles><quotas><default/></quotas>
  </yandex>`;
}

/** Opens the comparison of the two releases, and the source of its verdict. */
async function withVerdictsSource(args, inspect, options) {
  const [before, after] = await sides;
  const open = async (page) => {
    await typeInto(page, "#a", before);
    await typeInto(page, "#b", after);
    const verdict = page.locator("#verdicts li", {
      hasText: /python3 shop.py.*validate_coupon \(shop.py\)/,
    });
    await verdict.locator("text=Source").click();
    await inspect(page);
  };
  await withHost(host, args, open, options);
}

async function hottestLine(page) {
  await page.locator("#listings .hottest .code:not(:empty)").waitFor();
  return (await page.locator("#listings .hottest td").allTextContents()).join("|");
}

test("one click leads from a verdict to the line that grew, and the deploy is marked", () =>
  withVerdictsSource([], async (page) => {
    assert.match(await hottestLine(page), HOT_LINE);
    assert.deepEqual(
      await namesAt(page, [0.02, 0.98], 4),
      Array(2).fill("validate_coupon (shop.py)"),
    );
    assert.deepEqual(await page.locator("#listings .note").allTextContents(), [
      "the function started at another line before, so its earlier lines are counted from its start",
    ]);
    await page.locator(".mark", { hasText: "new build: python3 shop.py" }).waitFor();
  }));

test("a shared file holds source only when asked", () =>
  withVerdictsSource([], async (page) => {
    const plain = await download(page, "HTML");
    assert.doesNotMatch(readFileSync(plain, "utf8"), /number \* number/);
    await withPage(pathToFileURL(plain).href, async (copy) => {
      await copy.locator("#listings .note", { hasText: "--with-source" }).waitFor();
      assert.equal(await textOf(copy, "#listings .hottest .line"), "18");
    });
    await page.check("#with-source");
    for (const path of [await download(page, "HTML"), await runShownCommand(page)]) {
      await withPage(pathToFileURL(path).href, async (copy) =>
        assert.match(await hottestLine(copy), HOT_LINE),
      );
    }
  }));

test("an ordinary user gets the same answer, and sees no other service", () =>
  withVerdictsSource(
    [],
    async (page) => {
      assert.match(await hottestLine(page), HOT_LINE);
      assert.deepEqual(await page.locator("#services button").allTextContents(), [
        "python3 shop.py",
      ]);
      assert.match(await textOf(page, "#notes"), /only the processes of uid 65534/);
    },
    { prefix: AS_NOBODY },
  ));

test("the fleet's paths are read only from a folder that the user agrees to", async () => {
  const end = (await sides)[1].split("..")[1];
  await until("the windows are shipped", () => host.json(`top --fleet ${end}..now`));
  await withVerdictsSource(["--fleet"], async (page) => {
    await page.locator("#listings .note", { hasText: "the profile is from elsewhere" }).waitFor();
    assert.equal(await page.locator("#listings .code:not(:empty)").count(), 0);
    await page.click(`#listings >> text=Read from ${host.folder}`);
    assert.match(await hottestLine(page), HOT_LINE);
    assert.match(await textOf(page, "#listings"), /may not be the file that ran/);
    assert.match(await textOf(page, "#command"), / --fleet /);
  });
});

test("a file that was changed after its process started is doubted", async () => {
  await sides;
  await host.tell("touch shop.py");
  await withVerdictsSource([], async (page) => {
    await page
      .locator("#listings .note", { hasText: /changed at .*, after its process started/ })
      .waitFor();
    await page.keyboard.press("Escape");
    await page.locator("#source").waitFor({ state: "hidden" });
  });
});

// Draws pictures with the real flamectl and opens them in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, before } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

assert.ok(process.env.FLAMECTL, "set FLAMECTL to the flamectl binary");
export const FLAMECTL = resolve(process.env.FLAMECTL);
/** How long a condition may take to come true on a busy machine. */
export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);

const folder = mkdtempSync(join(tmpdir(), "flamed-web-"));
// Some tests run programs in it as another user.
chmodSync(folder, 0o755);
let browser;
let files = 0;

before(async () => {
  browser = await launch();
});

after(() => browser?.close());
// Only then have the daemons that write there ended.
process.on("exit", () => rmSync(folder, { recursive: true }));

/** A new path, which is removed after the tests. */
export function scratch(ending) {
  files += 1;
  return join(folder, `${files}${ending}`);
}

/** The path of a new file with these folded lines. */
export function folded(...lines) {
  const path = scratch(".folded");
  writeFileSync(path, lines.join("\n"));
  return path;
}

/** Opens the SVG that flamectl draws for `args`. */
export function withPicture(args, inspect, pageOptions = {}) {
  return withPage(written(args, ".svg"), inspect, pageOptions);
}

/** The URL of the file that flamectl writes for `args`. */
export function written(args, ending) {
  const path = scratch(ending);
  execFileSync(FLAMECTL, [...args, "-o", path], { stdio: "pipe" });
  return pathToFileURL(path).href;
}

/** Opens `url`, and fails if `inspect` meets a dialog or a message that is not `expected`. */
export async function withPage(url, inspect, { expected, ...pageOptions } = {}) {
  const page = await browser.newPage({ viewport: { width: 1024, height: 600 }, ...pageOptions });
  page.setDefaultTimeout(PATIENCE_MS);
  const problems = [];
  page.on("console", (message) => expected?.test(message.text()) || problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => {
    problems.push(dialog.message());
    return dialog.dismiss();
  });
  try {
    await page.goto(url);
    await inspect(page);
  } catch (error) {
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
    throw error;
  } finally {
    await page.close();
    assert.deepEqual(problems, []);
  }
}

/** The first frame of this name. */
export function frame(page, name) {
  const title = page.locator("title", { hasText: new RegExp(`^${name} \\(`) });
  return page.locator("#frames > g", { has: title }).first();
}

/** How wide a frame is drawn, in whole pixels with the gap after it. */
export async function widthOf(page, name) {
  const box = frame(page, name).locator("rect");
  return Math.round((await box.evaluate((it) => it.getBBox().width)) + 1);
}

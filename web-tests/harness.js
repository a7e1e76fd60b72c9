// Draws pictures with the real flamectl and opens them in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after, before } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome"];

const folder = mkdtempSync(join(tmpdir(), "flamed-web-"));
let browser;
let files = 0;

before(async () => {
  assert.ok(process.env.FLAMECTL, "set FLAMECTL to the flamectl binary");
  const folders = process.env.PATH.split(delimiter);
  const executablePath = BROWSERS.flatMap((name) => folders.map((it) => join(it, name))).find(
    existsSync,
  );
  assert.ok(executablePath, "install chromium, and put it on PATH");
  browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

function scratch(ending) {
  files += 1;
  return join(folder, `${files}${ending}`);
}

/** The path of a new file with these folded lines. */
export function folded(...lines) {
  const path = scratch(".folded");
  writeFileSync(path, lines.join("\n"));
  return path;
}

/** Opens what flamectl draws for `args`, and fails if `inspect` meets an error or a dialog. */
export async function withPicture(args, inspect, pageOptions = {}) {
  const path = scratch(".svg");
  execFileSync(resolve(process.env.FLAMECTL), [...args, "-o", path], { stdio: "pipe" });
  const page = await browser.newPage({ viewport: { width: 1024, height: 600 }, ...pageOptions });
  const problems = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => {
    problems.push(dialog.message());
    return dialog.dismiss();
  });
  await page.goto(pathToFileURL(path).href);
  await inspect(page);
  await page.close();
  assert.deepEqual(problems, []);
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

// Starts the system's Chromium.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const BROWSERS = ["chromium", "chromium-browser", "google-chrome"];

export function launch() {
  const folders = process.env.PATH.split(delimiter);
  const executablePath = BROWSERS.flatMap((name) => folders.map((it) => join(it, name))).find(
    existsSync,
  );
  assert.ok(executablePath, "install chromium, and put it on PATH");
  return chromium.launch({ executablePath, args: ["--disable-quic"] });
}

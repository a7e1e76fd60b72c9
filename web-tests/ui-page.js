// Uses the page of `flamectl ui` as a person does.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scratch, withPage } from "./harness.js";
import { runAsRoot, withUi } from "./host.js";
import { drag } from "./viewer-page.js";

const AXIS_WIDTH = 40;
export const REFUSED = /status of (422|503)/;

/** Opens the page on a host's history, once it shows its timeline and its graph. */
export function withHost(host, args, inspect, { prefix, ...options } = {}) {
  const whenShown = async (page) => {
    await page.locator("#services button").first().waitFor();
    await settled(page);
    await inspect(page);
  };
  const open = (url) =>
    withPage(url, whenShown, { viewport: { width: 1200, height: 900 }, ...options });
  return withUi(["--socket", host.socket, ...args], open, { asRoot: true, prefix });
}

export function settled(page) {
  return page.locator("#stage[aria-busy=false]").waitFor();
}

export async function dragAcross(page, from, to) {
  const { width } = await page.locator("#plot").boundingBox();
  const pointAt = (share) => [AXIS_WIDTH + share * (width - AXIS_WIDTH), 80];
  await drag(page, "#plot", pointAt(from), pointAt(to));
  await settled(page);
}

export async function typeInto(page, selector, text) {
  await page.fill(selector, text);
  await page.keyboard.press("Enter");
  await settled(page);
}

/** The path of the file that a click on this download saves. */
export async function download(page, label) {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.click(`#downloads >> text=${label}`),
  ]);
  const path = scratch(`-${file.suggestedFilename()}`);
  await file.saveAs(path);
  return path;
}

/** The path of the file that the shown command writes. */
export async function runShownCommand(page) {
  const folder = scratch("-command");
  mkdirSync(folder);
  const ran = runAsRoot(`${await page.textContent("#command")} && chmod a+r flame.html`, folder);
  assert.equal(ran.status, 0, ran.stderr);
  return join(folder, "flame.html");
}

export function sumOf(folded) {
  const lines = readFileSync(folded, "utf8").trim().split("\n");
  return lines.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

/** Waits until a live update has brought a new graph. */
export async function refreshed(page) {
  const command = await page.textContent("#command");
  await page.waitForFunction(
    (old) => document.querySelector("#command").textContent !== old,
    command,
  );
}

// Times the viewer, and speedscope beside it. `cargo xtask bench viewer` makes the files.
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const ROUNDS = 5;
const ROW_HEIGHT = 20;
const [html, speedscopePage, speedscopeProfile] = process.argv.slice(2);

const browser = await launch();
const times = { open: [], zoom: [], speedscope: [] };
for (let round = 0; round < ROUNDS; round++) {
  await inNewPage(timeViewer);
  if (speedscopePage) await inNewPage(timeSpeedscope);
}
await browser.close();

const [open, speedscope] = [times.open, times.speedscope].map((it) => quantile(it, 0.5));
const zooms = [0.5, 0.95].map((share) => quantile(times.zoom, share).toFixed(1));
console.log(`open: median ${open.toFixed(0)} ms of ${ROUNDS} (target: under 2,000)`);
console.log(`zoom: median ${zooms[0]} ms, 95% ${zooms[1]} ms of ${times.zoom.length} (under 50)`);
if (speedscopePage) {
  const ratio = (open / speedscope).toFixed(2);
  console.log(`speedscope opens in ${speedscope.toFixed(0)} ms; the viewer takes ${ratio} of that`);
}

async function inNewPage(use) {
  const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
  page.setDefaultTimeout(600_000);
  await page.addInitScript(() => {
    // Ends after the next frame has been drawn.
    window.drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  });
  await use(page);
  await page.close();
}

async function timeViewer(page) {
  await page.goto(pathToFileURL(html).href);
  await page.waitForFunction(() => document.querySelector("#stage").dataset.shows === "chart");
  times.open.push(await page.evaluate(() => drawn().then(() => performance.now())));
  for (let depth = 1; depth <= 10; depth++) {
    times.zoom.push(await timeZoom(page, depth), await timeZoom(page, 0));
  }
}

/** Clicks the first frame of a row, which for the root zooms out. */
function timeZoom(page, depth) {
  return page.evaluate(
    async (height) => {
      const canvas = document.querySelector("#chart canvas");
      const { left, bottom } = canvas.getBoundingClientRect();
      const [before, began] = [location.hash, performance.now()];
      const place = { clientX: left, clientY: bottom - height, bubbles: true };
      canvas.dispatchEvent(new MouseEvent("click", place));
      await drawn();
      if (location.hash === before) throw new Error("the click did not zoom");
      return performance.now() - began;
    },
    (depth + 0.5) * ROW_HEIGHT,
  );
}

async function timeSpeedscope(page) {
  await page.goto(pathToFileURL(speedscopePage).href);
  const began = await page.evaluate(() => performance.now());
  await page.setInputFiles("input[type=file]", speedscopeProfile);
  await page.getByText("Left Heavy").waitFor();
  times.speedscope.push((await page.evaluate(() => drawn().then(() => performance.now()))) - began);
}

function quantile(values, share) {
  return [...values].sort((a, b) => a - b)[Math.floor(values.length * share)];
}

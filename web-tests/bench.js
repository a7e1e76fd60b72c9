// Times the viewer, and speedscope beside it. `cargo xtask bench viewer` makes the files.
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const ROUNDS = 5;
const PATIENCE_SECONDS = 60;
const ROW_HEIGHT = 20;
const [html, speedscopePage, speedscopeProfile] = process.argv.slice(2);

const browser = await launch();
const times = { open: [], "zoom in": [], "zoom out": [], "open, speedscope": [] };
for (let round = 0; round < ROUNDS; round++) await inNewPage(timeViewer);
if (speedscopePage) {
  await inNewPage(timeSpeedscope).catch((error) => {
    if (error.name !== "TimeoutError") throw error;
    console.log(`speedscope did not open the file in ${PATIENCE_SECONDS} s`);
  });
}
await browser.close();

console.log("milliseconds         median      95%   CPU median  95%   runs");
for (const [name, runs] of Object.entries(times).filter(([, runs]) => runs.length > 0)) {
  const figures = ["wall", "cpu"].flatMap((clock) =>
    [0.5, 0.95].map((at) => quantile(runs, clock, at)),
  );
  const cells = [...figures, runs.length].map((it) => it.toFixed(0).padStart(9));
  console.log(name.padEnd(18) + cells.join(""));
}
if (times["open, speedscope"].length > 0) {
  const ratio =
    quantile(times.open, "wall", 0.5) / quantile(times["open, speedscope"], "wall", 0.5);
  console.log(`opening takes ${ratio.toFixed(2)} of speedscope's time`);
}

async function inNewPage(use) {
  const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
  page.setDefaultTimeout(PATIENCE_SECONDS * 1000);
  await page.addInitScript(() => {
    // Ends after the next frame has been drawn.
    window.drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  });
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpuSoFar = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * metrics.find((it) => it.name === "TaskDuration").value;
  };
  // A step returns its own wall time. The CPU time is that of the page's main thread.
  await use(page, async (name, step) => {
    const before = await cpuSoFar();
    const wall = await step();
    times[name].push({ wall, cpu: (await cpuSoFar()) - before });
  });
  await page.close();
}

async function timeViewer(page, measure) {
  await measure("open", async () => {
    await page.goto(pathToFileURL(html).href);
    await page.waitForFunction(() => document.querySelector("#stage").dataset.shows === "chart");
    return page.evaluate(() => drawn().then(() => performance.now()));
  });
  for (let depth = 1; depth <= 10; depth++) {
    await measure("zoom in", () => timeZoom(page, depth));
    await measure("zoom out", () => timeZoom(page, 0));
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

async function timeSpeedscope(page, measure) {
  await page.goto(pathToFileURL(speedscopePage).href);
  await measure("open, speedscope", async () => {
    const began = await page.evaluate(() => performance.now());
    await page.setInputFiles("input[type=file]", speedscopeProfile);
    await page.getByText("Left Heavy").waitFor();
    return (await page.evaluate(() => drawn().then(() => performance.now()))) - began;
  });
}

function quantile(runs, clock, share) {
  return runs.map((it) => it[clock]).sort((a, b) => a - b)[Math.floor(runs.length * share)];
}

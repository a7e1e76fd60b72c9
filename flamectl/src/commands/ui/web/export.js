// The strip under a graph: what its data lacks, its command line, and its downloads.
import { button, byId, make } from "viewer/dom.js";
import { state } from "viewer/state.js";
import { Failure, queryOf, request } from "./api.js";
import { argumentsOf, commandLine } from "./command.js";

/**
 * @import {Picture} from "viewer/host.js"
 * @import {Graph} from "./api.js"
 * @typedef {{graph: Graph, picture: Picture, roots: string[]}} Screen
 */

const PICTURES = { SVG: "svg", HTML: "html" };
const PROFILES = { folded: "folded", pprof: "pb.gz", speedscope: "speedscope.json" };
/** A browser starts to save a file a little after the click. */
const BLOB_LIFETIME_MS = 60_000;

const command = byId("command", HTMLElement);
const copy = byId("copy", HTMLElement);
const withSource = byId("with-source", HTMLInputElement);
const problem = byId("download-problem", HTMLElement);
const [pictures, profiles] = [PICTURES, PROFILES].map((formats) =>
  Object.entries(formats).map(([label, ending]) => button("link", () => download(ending), label)),
);

/** @type {Screen | null} */
let shown = null;

/** @param {Screen | null} now What is on the screen. */
export function showExport(now) {
  if (now?.graph !== shown?.graph) {
    byId("notes", HTMLElement).replaceChildren(
      ...(now?.graph.notes ?? []).map((it) => make("li", "", it)),
    );
  }
  shown = now;
  byId("export", HTMLElement).hidden = !shown;
  if (!shown) return;
  const { graph, picture, roots } = shown;
  const all = argumentsOf(graph, picture);
  const ofSource = withSource.checked
    ? ["with-source", ...roots.map((it) => `source-root=${it}`)]
    : [];
  const line = commandLine(graph, all, ofSource);
  if (command.textContent !== line) {
    command.textContent = line;
    copy.textContent = "Copy";
  }
  for (const it of profiles ?? []) it.hidden = all.ranges.length === 2;
  byId("with-source-label", HTMLElement).hidden = graph.data.listings.length === 0;
}

/** @param {string} ending */
async function download(ending) {
  if (!shown) return;
  const { ranges, filters, picture } = argumentsOf(shown.graph, shown.picture);
  if (ending === "html" && withSource.checked) picture.push("with-source");
  // The viewer's sandwich has its callers on top, and its widest frames first.
  if (ending === "svg" && shown.picture.function !== null) picture.push("inverted", "sort=weight");
  const name = `flame.${ending}`;
  const query = queryOf({ range: ranges, filter: filters, picture, stretch: state.all("time") });
  problem.textContent = "";
  const file = await request(`${name}?${query}`, (it) => it.blob());
  if (file instanceof Failure) {
    problem.textContent = `Cannot download ${name}: ${file.text}`;
    return;
  }
  const href = URL.createObjectURL(file);
  Object.assign(make("a", ""), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFETIME_MS);
}

byId("downloads", HTMLElement).append(...(pictures ?? []), ...(profiles ?? []));
withSource.addEventListener("change", () => showExport(shown));
copy.addEventListener("click", async () => {
  await navigator.clipboard.writeText(command.textContent ?? "");
  copy.textContent = "Copied";
});

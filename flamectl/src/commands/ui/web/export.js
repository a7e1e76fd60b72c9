// The strip under a graph: what its data lacks, its command line, and its downloads.
import { byId, make } from "viewer/dom.js";

/** @import {Answers} from "./api.js" */

const PICTURES = { SVG: "svg", HTML: "html" };
const PROFILES = { folded: "folded", pprof: "pb.gz", speedscope: "speedscope.json" };

const command = byId("command", HTMLElement);
const copy = byId("copy", HTMLElement);

/**
 * @param {Answers["graph"] | null} answer
 * @param {string} query That it answers.
 */
export function showExport(answer, query) {
  byId("export", HTMLElement).hidden = !answer;
  if (!answer) return;
  byId("notes", HTMLElement).replaceChildren(...answer.notes.map((it) => make("li", "", it)));
  if (command.textContent !== answer.command) {
    command.textContent = answer.command;
    copy.textContent = "Copy";
  }
  const formats = answer.resolved.length === 2 ? PICTURES : { ...PICTURES, ...PROFILES };
  const links = Object.entries(formats).map(([label, ending]) => {
    const download = `flame.${ending}`;
    return Object.assign(make("a", "", label), { download, href: `${download}?${query}` });
  });
  byId("downloads", HTMLElement).replaceChildren("Download", ...links);
}

copy.addEventListener("click", async () => {
  await navigator.clipboard.writeText(command.textContent ?? "");
  copy.textContent = "Copied";
});

// Starts a page that holds its profile.
import { showProfile } from "./app.js";
import { unpack } from "./data.js";
import { byId } from "./dom.js";
import { state } from "./state.js";

/** @type {import("./data.js").Packed} */
const packed = JSON.parse(byId("data", HTMLScriptElement).text);
const opening = new URLSearchParams(location.hash ? "" : (packed.state ?? "").replace(/^#/, ""));
state.replace(Object.fromEntries([...opening.keys()].map((key) => [key, opening.getAll(key)])));
showProfile(await unpack(packed));

// Starts a page that holds its profile.
import { showProfile } from "./app.js";
import { byId } from "./dom.js";

await showProfile(JSON.parse(byId("data", HTMLScriptElement).text));

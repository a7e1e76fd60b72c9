// Light or dark: as the system says, unless the URL says otherwise.
import { DARK, LIGHT } from "./palette.js";
import { state } from "./state.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
systemIsDark.addEventListener("change", () => state.announce());
state.watch(applyTheme);
applyTheme();

export function currentPalette() {
  return isDark() ? DARK : LIGHT;
}

export function toggleTheme() {
  const wantsDark = !isDark();
  const theme = wantsDark ? "dark" : "light";
  state.replace({ theme: wantsDark === systemIsDark.matches ? null : theme });
}

function isDark() {
  const theme = state.get("theme");
  return theme ? theme === "dark" : systemIsDark.matches;
}

function applyTheme() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
}

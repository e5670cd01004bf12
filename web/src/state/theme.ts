import { stored } from "./stored.ts";

export const themes = ["system", "light", "dark"] as const;

export const theme = stored<(typeof themes)[number]>("theme", "system");

theme.subscribe((name) => (document.documentElement.dataset.theme = name));

import { webAddress } from "./format.ts";

/** Opens a tab at once, while the click still allows it, and sends it to an address that takes a moment to get. */
export async function openTab(getAddress: () => Promise<string>) {
  const tab = window.open();
  if (tab) tab.opener = null;
  try {
    const url = webAddress(await getAddress());
    if (!url) throw new Error("the address to open is not a web address");
    (tab ?? window).location.href = url.href;
  } catch (error) {
    tab?.close();
    throw error;
  }
}

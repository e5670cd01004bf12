/** Opens the browser's file chooser. It gives no files if the person cancels. */
export function pickFiles(options: { accept?: string; multiple?: boolean }): Promise<File[]> {
  const input = Object.assign(document.createElement("input"), { type: "file" }, options);
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve([...(input.files ?? [])]);
    input.click();
  });
}

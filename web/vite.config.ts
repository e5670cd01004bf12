import { defineConfig } from "vite";

export default defineConfig({
  build: {
    // The first versions with JSON.rawJSON, Promise.try and URL.parse.
    target: ["chrome128", "firefox135", "safari18.4"],
    // The content security policy allows fonts only as files.
    assetsInlineLimit: 0,
    cssCodeSplit: false,
    modulePreload: { polyfill: false },
    // The bundled libraries' licences travel with the bundle.
    license: { fileName: "licenses.txt" },
  },
});

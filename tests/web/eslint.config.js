import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["examples/web/pkg/"] },
  js.configs.recommended,
  { languageOptions: { globals: { ...globals.browser, ...globals.nodeBuiltin } } },
];

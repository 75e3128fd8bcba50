// Usage: node compile.js SHADERS.json ERRORS.jsonl
// Writes Chrome's error for each shader, or null for a valid one, as it goes: the compiler aborts on a few programs.

import { appendFileSync, readFileSync } from "node:fs";
import { openDevice } from "./dawn.js";

const [shaders, errors] = process.argv.slice(2);
const device = await openDevice("null", ["shader-f16", "subgroups"]);
for (const code of JSON.parse(readFileSync(shaders, "utf8"))) {
  device.pushErrorScope("validation");
  device.createShaderModule({ code });
  const error = await device.popErrorScope();
  appendFileSync(errors, `${JSON.stringify(error?.message ?? null)}\n`);
}
device.destroy();

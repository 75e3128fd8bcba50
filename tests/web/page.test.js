// Opens examples/web in headless Chromium and checks its table against float64. Run scripts/build-web first.
// CHROMIUM names the browser if it is not `chromium` on the PATH, and SCREENSHOT names a PNG file to write.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const [ROWS, COLS, EPS] = [256, 768, 1e-5];

/** @type {(length: number, rate: number, start?: number) => number[]} */
const wave = (length, rate, start = 0) => Array.from({ length }, (_, i) => Math.fround(Math.sin((start + i) * rate)));
/** @type {(values: number[]) => number} */
const sum = (values) => values.reduce((a, b) => a + b);
/** @type {(row: number[]) => number[]} */
const normalize = (row) => {
  const scale = (sum(row.map((value) => value * value)) / COLS + EPS) ** -0.5;
  return row.map((value) => value * scale);
};
/** @type {(row: number[]) => number[]} */
const centre = (row) => {
  const mean = sum(row) / COLS;
  return row.map((value) => value - mean);
};

/** @returns {Record<string, number[]>} */
function expected() {
  const [x, dy] = [0.37, 0.11].map((rate) => Array.from({ length: ROWS }, (_, row) => wave(COLS, rate, row * COLS)));
  const [weight, bias] = [wave(COLS, 0.05), wave(COLS, 0.7)];
  const normalized = x.map(normalize);
  return {
    rmsnorm_forward: normalized.flatMap((row) => row.map((value, col) => value * weight[col])),
    rmsnorm_backward: weight.map((_, col) => sum(normalized.map((row, index) => row[col] * dy[index][col]))),
    layernorm_forward: x.flatMap((row) => normalize(centre(row)).map((value, col) => value * weight[col] + bias[col])),
  };
}

/**
 * Opens the page and waits for it to finish. Its files come from the disk, with no server.
 * @param {import("node:test").TestContext} t
 * @param {string[]} args
 */
async function open(t, args) {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic", ...args] });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 960, height: 440 } });
  await page.route("**", (route) => {
    const file = new URL(`../../examples/web${new URL(route.request().url()).pathname}`, import.meta.url);
    return route.fulfill({ path: fileURLToPath(file) });
  });
  await page.goto("http://localhost/index.html");
  await page.locator("[role=status]:not([data-state=running])").waitFor({ timeout: 300_000 });
  return { page, status: await page.getByRole("status").innerText() };
}

test("the page shows the right numbers", async (t) => {
  const { page, status } = await open(t, ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"]);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  assert.equal(status, "Done.");

  for (const [kernel, values] of Object.entries(expected())) {
    const [, , last, norm, time] = await page.getByRole("row", { name: kernel }).getByRole("cell").allInnerTexts();
    const shown = last.split(", ").map(Number);
    assert.ok(values.slice(-3).every((value, i) => Math.abs(shown[i] - value) < 2e-4), `${kernel}: ${last}`);
    const exact = Math.sqrt(sum(values.map((value) => value * value)));
    assert.ok(Math.abs(Number(norm) / exact - 1) < 1e-5, `${kernel}: the norm is ${norm}, not ${exact}`);
    assert.match(time, /^\d+\.\d\d ms$/);
  }
});

test("without WebGPU the page says what to do", async (t) => {
  const { status } = await open(t, ["--disable-gpu"]);
  assert.match(status, /a browser needs WebGPU turned on/);
});

// Calls the Rust in src/lib.rs and fills in the table.

const table = /** @type {HTMLTableSectionElement} */ (document.querySelector("tbody"));
const status = /** @type {HTMLElement} */ (document.querySelector("[role=status]"));

try {
  const { default: init, run } = await import("./pkg/web_example.js");
  await init();
  for (const { kernel, output, values, milliseconds } of await run()) {
    const last = Array.from(values.slice(-3), (value) => value.toFixed(4)).join(", ");
    const norm = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0)).toPrecision(7);
    const time = milliseconds === undefined ? "no timer" : `${milliseconds.toFixed(2)} ms`;
    const row = table.insertRow();
    for (const text of [kernel, output, last, norm, time]) row.insertCell().textContent = text;
  }
  status.textContent = "Done.";
  status.dataset.state = "done";
} catch (error) {
  status.textContent = String(error);
  status.dataset.state = "failed";
}

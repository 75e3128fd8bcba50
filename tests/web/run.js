// Usage: node run.js CALLS.json RESULTS.jsonl
// Runs each call through the JavaScript dispatcher on Dawn, and writes what its buffers hold afterwards.

import { appendFileSync, readFileSync } from "node:fs";
import { dispatch } from "../../examples/web/dispatch.js";
import { openDevice } from "./dawn.js";

const [input, results] = process.argv.slice(2);
const { features, calls } = JSON.parse(readFileSync(input, "utf8"));
const device = await openDevice("vulkan", features);
for (const { plan, fields, bytes } of calls) {
  device.pushErrorScope("validation");
  /** @type {Record<string, GPUBuffer>} */
  const buffers = {};
  for (const name in bytes) {
    const padded = new Uint8Array(Math.ceil(bytes[name].length / 4) * 4);
    padded.set(bytes[name]);
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    buffers[name] = device.createBuffer({ size: padded.length, usage });
    device.queue.writeBuffer(buffers[name], 0, padded);
  }

  dispatch(device, plan, fields, buffers);

  for (const [name, buffer] of Object.entries(buffers)) {
    const copy = device.createBuffer({ size: buffer.size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, copy);
    device.queue.submit([encoder.finish()]);
    await copy.mapAsync(GPUMapMode.READ);
    bytes[name] = [...new Uint8Array(copy.getMappedRange(), 0, bytes[name].length)];
  }
  const error = await device.popErrorScope();
  if (error) throw new Error(error.message);
  appendFileSync(results, `${JSON.stringify(bytes)}\n`);
}
device.destroy();

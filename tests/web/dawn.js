// Opens a device of Dawn, Chrome's implementation of WebGPU.

import { create, globals } from "webgpu";

Object.assign(globalThis, globals);

/** @type {GPU[]} Dawn crashes if one of these is collected while its device lives. */
const instances = [];

/**
 * @param {"null" | "vulkan"} backend `null` validates and runs nothing.
 * @param {GPUFeatureName[]} requiredFeatures
 */
export async function openDevice(backend, requiredFeatures) {
  const gpu = create([`backend=${backend}`]);
  instances.push(gpu);
  const adapter = await gpu.requestAdapter();
  if (!adapter) throw new Error(`Dawn found no ${backend} adapter`);
  return adapter.requestDevice({ requiredFeatures });
}

// Runs a plan from `kernelc render --target web` with WebGPU alone. docs/plan-format.md describes the format.
//
// It handles what the built-ins use: uniforms, storage buffers and declared grids. A program that makes many calls
// would also keep pipelines and scratch buffers from one to the next.

/** @typedef {number | string | [string, Expr[]]} Expr */
/** @typedef {{name: string, offset: number, scalar: "u32" | "i32" | "f32", default?: number}} Field */
/** @typedef {{kind: "uniform", name: string, size: number, fields: Field[]}} Uniform */
/** @typedef {{kind: "storage", name: string, writable: boolean, header_size: number, element_size: number,
 *             shape: Expr[] | null}} Storage */
/** @typedef {{group: number, binding: number, min_size: number,
 *             resource: {derived: number} | {binding: number} | {scratch: number}}} Slot */
/** @typedef {{entry_point: string, when: Expr, grid: {workgroups: Expr[]} | {folded: Expr},
 *             workgroup_size: Expr[] | null, workgroup_memory: Expr, slots: Slot[]}} Pass */
/** @typedef {{name: string, value: Expr}} Definition */
/** @typedef {{name: string, fields: Definition[], when: Expr}} Candidate */
/** @typedef {{shader: number, definitions: Definition[], when: Expr, preferred_when?: Expr, candidates?: Candidate[],
 *             preferences?: {candidate: string, when: Expr}[], features: string[],
 *             constants: {key: string, value: Expr}[], derived: Expr[][], scratch: {size: Expr}[], passes: Pass[]}} Variant */
/** @typedef {{bindings: (Uniform | Storage)[], requirements: {holds: Expr, message: string}[],
 *             variants: Variant[]}} Entry */
/** @typedef {{version: number, name: string, shaders: {name: string, wgsl: string}[], entries: Entry[]}} Plan */

/** @type {Record<string, (a: number, b: number) => number | boolean>} */
const OPERATORS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => Math.floor(a / b),
  "%": (a, b) => a % b,
  "==": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
  min: Math.min,
  max: Math.max,
  div_ceil: (a, b) => Math.ceil(a / b),
  next_power_of_two: (a) => (a <= 1 ? 1 : 2 ** (a - 1).toString(2).length),
};

/**
 * @param {Expr} expr
 * @param {Record<string, Expr>} names Each takes its value when it is first used.
 * @returns {number}
 */
function evaluate(expr, names) {
  if (typeof expr === "number") return expr;
  if (typeof expr === "string") {
    if (expr in names) return (names[expr] = evaluate(names[expr], names));
    throw new ReferenceError(`\`${expr}\` has no value`);
  }
  const [operator, operands] = expr;
  const operand = (/** @type {number} */ index) => evaluate(operands[index], names);
  if (operator === "if") return operand(operand(0) ? 1 : 2);
  if (operator === "&&") return operand(0) && operand(1) ? 1 : 0;
  if (operator === "||") return operand(0) || operand(1) ? 1 : 0;
  if (operator === "or_else") {
    try {
      return operand(0);
    } catch (error) {
      if (error instanceof ReferenceError) return operand(1);
      throw error;
    }
  }
  const value = Number(OPERATORS[operator](operand(0), operands.length > 1 ? operand(1) : 0));
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw new RangeError(`${JSON.stringify(expr)} overflows, is negative or divides by zero`);
}

/**
 * Submits one call of a plan's first entry, and returns the name of the variant that ran.
 * @param {GPUDevice} device
 * @param {Plan} plan
 * @param {Record<string, number>} fields The uniforms' fields. One that has a default may be omitted.
 * @param {Record<string, GPUBuffer>} buffers The storage bindings.
 */
export function dispatch(device, plan, fields, buffers) {
  if (![1, 2].includes(plan.version)) throw new Error(`the plan has format version ${plan.version}, not 1 or 2`);
  const { bindings, requirements, variants } = plan.entries[0];
  const { limits, adapterInfo } = device;
  // Apple's GPUs have subgroups of 32, whatever range the browser reports.
  const subgroupSize = adapterInfo.vendor === "apple" ? 32 : undefined;
  /** @type {Record<string, Expr>} */
  const callNames = {
    ...fields,
    "device.subgroup_min_size": subgroupSize ?? adapterInfo.subgroupMinSize ?? 4,
    "device.subgroup_max_size": subgroupSize ?? adapterInfo.subgroupMaxSize ?? 128,
    // WebGPU does not report the count, so this is an estimate.
    "device.compute_units": adapterInfo.isFallbackAdapter ? navigator.hardwareConcurrency : 32,
    "device.max_invocations": limits.maxComputeInvocationsPerWorkgroup,
    "device.workgroup_memory": limits.maxComputeWorkgroupStorageSize,
    "device.max_binding_size": limits.maxStorageBufferBindingSize,
    "device.may_saturate_f16": 1,
  };
  for (const field of bindings.flatMap((binding) => (binding.kind === "uniform" ? binding.fields : []))) {
    if (field.default !== undefined) callNames[field.name] ??= field.default;
  }
  let names = callNames;
  const value = (/** @type {Expr} */ expr) => evaluate(expr, names);
  const product = (/** @type {Expr[]} */ exprs) => exprs.reduce((/** @type {number} */ all, e) => all * value(e), 1);

  const broken = requirements.find(({ holds: condition }) => !value(condition));
  if (broken) throw new Error(`${plan.name}: ${broken.message}`);

  const uniform = (/** @type {ArrayBuffer} */ bytes) => {
    const buffer = device.createBuffer({ size: bytes.byteLength, usage: GPUBufferUsage.UNIFORM, mappedAtCreation: true });
    new Uint8Array(buffer.getMappedRange()).set(new Uint8Array(bytes));
    buffer.unmap();
    return { buffer, type: /** @type {GPUBufferBindingType} */ ("uniform") };
  };
  const storage = (/** @type {number} */ size) =>
    device.createBuffer({ size: roundUp(size, 4), usage: GPUBufferUsage.STORAGE });

  /** @type {{buffer: GPUBuffer, type: GPUBufferBindingType}[]} */
  const bound = bindings.map((binding) => {
    if (binding.kind === "uniform") {
      const bytes = new ArrayBuffer(roundUp(binding.size, 16));
      const views = { u32: new Uint32Array(bytes), i32: new Int32Array(bytes), f32: new Float32Array(bytes) };
      for (const { name, offset, scalar } of binding.fields) views[scalar][offset / 4] = value(name);
      return uniform(bytes);
    }
    const buffer = buffers[binding.name];
    const size = binding.header_size + binding.element_size * product(binding.shape ?? []);
    if (!buffer || buffer.size < size) throw new Error(`${plan.name}: \`${binding.name}\` needs ${size} bytes`);
    return { buffer, type: binding.writable ? "storage" : "read-only-storage" };
  });

  const computeGrid = (/** @type {Pass} */ { when, grid }) => {
    if (!value(when)) return [0, 0, 0];
    return "folded" in grid ? fold(value(grid.folded), limits.maxComputeWorkgroupsPerDimension) : grid.workgroups.map(value);
  };
  const isStorage = (/** @type {Slot} */ { resource }) =>
    "binding" in resource ? bindings[resource.binding].kind === "storage" : "scratch" in resource;
  const isWithinLimits = (/** @type {Pass} */ pass) => {
    const grid = computeGrid(pass);
    if (grid.includes(0)) return true;
    const size = (pass.workgroup_size ?? [1, 1, 1]).map(value);
    const maxSize = [limits.maxComputeWorkgroupSizeX, limits.maxComputeWorkgroupSizeY, limits.maxComputeWorkgroupSizeZ];
    return (
      grid.every((count) => count <= limits.maxComputeWorkgroupsPerDimension) &&
      size.every((extent, axis) => extent > 0 && extent <= maxSize[axis]) &&
      product(size) <= limits.maxComputeInvocationsPerWorkgroup &&
      pass.slots.filter(isStorage).length <= limits.maxStorageBuffersPerShaderStage &&
      value(pass.workgroup_memory) <= limits.maxComputeWorkgroupStorageSize
    );
  };
  // This leaves `names` as the scope of the choice that it tested last.
  const isValid = (/** @type {{variant: Variant, candidate?: Candidate}} */ { variant, candidate }) => {
    names = { ...callNames };
    for (const { name, value } of [...(candidate?.fields ?? []), ...variant.definitions]) names[name] = value;
    return holds(
      () =>
        variant.features.every((name) => device.features.has(name)) &&
        value(candidate?.when ?? 1) &&
        value(variant.when) &&
        variant.passes.every(isWithinLimits) &&
        variant.constants.every((constant) => value(constant.value) >= 0) &&
        variant.derived.flat().every((word) => value(word) < 2 ** 32) &&
        variant.scratch.every(({ size }) => value(size) <= limits.maxStorageBufferBindingSize),
    );
  };
  const choice = orderChoices(variants, (condition) => holds(() => value(condition))).find(isValid);
  if (!choice) throw new Error(`${plan.name}: no variant is valid for this call on this device`);
  const { variant } = choice;

  const scratch = variant.scratch.map(({ size }) => storage(value(size)));
  const derived = variant.derived.map((exprs) => {
    const words = new Uint32Array(roundUp(exprs.length, 4));
    words.set(exprs.map(value));
    return uniform(words.buffer);
  });
  /** @returns {{buffer: GPUBuffer, type: GPUBufferBindingType}} */
  const resolve = (/** @type {Slot} */ { resource, min_size }) => {
    if ("derived" in resource) return derived[resource.derived];
    const { buffer, type } =
      "binding" in resource
        ? bound[resource.binding]
        : { buffer: scratch[resource.scratch], type: /** @type {const} */ ("storage") };
    return { buffer: buffer.size < min_size ? storage(min_size) : buffer, type };
  };

  const shader = plan.shaders[variant.shader];
  const module = device.createShaderModule({ code: shader.wgsl });
  const constants = Object.fromEntries(variant.constants.map((constant) => [constant.key, value(constant.value)]));
  const encoder = device.createCommandEncoder();
  const compute = encoder.beginComputePass();
  for (const pass of variant.passes) {
    const { entry_point: entryPoint, slots } = pass;
    const [x, y, z] = computeGrid(pass);
    if (x * y * z === 0) continue;

    const groupCount = Math.max(0, ...slots.map(({ group }) => group + 1));
    const bindGroupLayouts = Array.from({ length: groupCount }, (_, group) => {
      const members = slots.filter((slot) => slot.group === group).map((slot) => ({ ...slot, ...resolve(slot) }));
      const layout = device.createBindGroupLayout({
        entries: members.map(({ binding, type }) => ({ binding, visibility: GPUShaderStage.COMPUTE, buffer: { type } })),
      });
      const entries = members.map(({ binding, buffer }) => ({ binding, resource: { buffer } }));
      compute.setBindGroup(group, device.createBindGroup({ layout, entries }));
      return layout;
    });
    const layout = device.createPipelineLayout({ bindGroupLayouts });
    compute.setPipeline(device.createComputePipeline({ layout, compute: { module, entryPoint, constants } }));
    compute.dispatchWorkgroups(x, y, z);
  }
  compute.end();
  device.queue.submit([encoder.finish()]);
  return shader.name;
}

/**
 * Each pair of a variant and a candidate, in the order in which a call tries them.
 * @param {Variant[]} variants
 * @param {(condition: Expr) => boolean} isTrue
 * @returns {{variant: Variant, candidate?: Candidate}[]}
 */
function orderChoices(variants, isTrue) {
  const preferredVariants = variants.filter((variant) => isTrue(variant.preferred_when ?? 1));
  return [...new Set([...preferredVariants, ...variants])].flatMap((variant) => {
    const { candidates = [], preferences = [] } = variant;
    if (candidates.length === 0) return [{ variant }];
    const preferred = preferences
      .filter(({ when }) => isTrue(when))
      .flatMap(({ candidate }) => candidates.filter(({ name }) => name === candidate));
    return [...new Set([...preferred, ...candidates])].map((candidate) => ({ variant, candidate }));
  });
}

/**
 * Whether a condition is true. One whose arithmetic fails is not.
 * @param {() => number | boolean} condition
 */
function holds(condition) {
  try {
    return Boolean(condition());
  } catch (error) {
    if (error instanceof RangeError) return false;
    throw error;
  }
}

/**
 * A grid of at least `count` workgroups, with at most `limit` along each axis.
 * @param {number} count
 * @param {number} limit
 */
function fold(count, limit) {
  const y = Math.max(1, Math.ceil(count / limit));
  return [Math.ceil(count / y), y, 1];
}

/**
 * @param {number} size
 * @param {number} step
 */
function roundUp(size, step) {
  return Math.ceil(size / step) * step;
}

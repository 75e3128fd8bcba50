// A check only updates private variables, without a branch, and an invocation writes to the report as it ends. An
// atomic in each check makes lavapipe compile an unrolled kernel for minutes. `record` is a word offset into the
// report, whose layout kernel-plan documents.

struct kernelc_Bounds { length: u32, unit_count: u32, bitmap: u32 }

// The record, the index and the length of the invocation's first violation of each kind, or zeros.
var<private> kernelc_first_read: vec3<u32>;
var<private> kernelc_first_write: vec3<u32>;
var<private> kernelc_is_write_first: bool;

fn kernelc_load_bounds(offset: u32) -> kernelc_Bounds {
    let length = atomicLoad(&kernelc_report[offset]);
    return kernelc_Bounds(length, atomicLoad(&kernelc_report[offset + 1u]), atomicLoad(&kernelc_report[offset + 2u]));
}

fn kernelc_check_read(record: u32, length: u32, index: u32) -> u32 {
    let is_first = (index >= length) & (kernelc_first_read.x == 0u);
    kernelc_first_read = select(kernelc_first_read, vec3(record, index, length), is_first);
    return index;
}

fn kernelc_check_write(record: u32, length: u32, index: u32) -> u32 {
    let is_first = (index >= length) & (kernelc_first_write.x == 0u);
    kernelc_first_write = select(kernelc_first_write, vec3(record, index, length), is_first);
    kernelc_is_write_first |= is_first & (kernelc_first_read.x == 0u);
    return index;
}

// An element has `units` units, of which `mask` selects the written ones.
fn kernelc_write_element(record: u32, bounds: kernelc_Bounds, units: u32, mask: u32, index: u32) -> u32 {
    // A read may extend to the end of the shape's last word, and a write only to the end of its last unit.
    let length = min(bounds.length, (bounds.unit_count + units - 1u - firstLeadingBit(mask)) / units);
    kernelc_mark_written(bounds, units, mask, index);
    return kernelc_check_write(record, length, index);
}

// `index` selects a component of the vector `element`.
fn kernelc_write_component(record: u32, bounds: kernelc_Bounds, units: u32, element: u32, index: u32) -> u32 {
    kernelc_mark_written(bounds, units, select(0u, 1u << index, index < units), element);
    return kernelc_check_write(record, units, index);
}

// `units` is 1, 2 or 4, so an element's bits lie in one word.
fn kernelc_mark_written(bounds: kernelc_Bounds, units: u32, mask: u32, element: u32) {
    if (bounds.bitmap != 0u) & (element < bounds.length) {
        let bit = element * units;
        atomicOr(&kernelc_report[bounds.bitmap + bit / 32u], mask << (bit % 32u));
    }
}

fn kernelc_save_index(saved: ptr<private, u32>, index: u32) -> u32 {
    *saved = index;
    return index;
}

fn kernelc_record_violation(violation: vec3<u32>) {
    let record = violation.x;
    if record != 0u {
        if atomicLoad(&kernelc_report[record]) == 0u {
            atomicMax(&kernelc_report[record], ~atomicAdd(&kernelc_report[0], 1u));
        }
        atomicMax(&kernelc_report[record + 1u], ~violation.y);
        atomicStore(&kernelc_report[record + 2u], violation.z);
    }
}

fn kernelc_end_invocation() {
    kernelc_record_violation(select(kernelc_first_read, kernelc_first_write, kernelc_is_write_first));
    kernelc_record_violation(select(kernelc_first_write, kernelc_first_read, kernelc_is_write_first));
}

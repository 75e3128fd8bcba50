//! The sum of a matrix, by way of its rows' sums in scratch.

//@ require cols != 13, "cols must not be 13"
//@ buffer x: [rows, cols]
//@ buffer sum: [1] exactly
//@ scratch row_sums: [rows]
//@ pass add_rows: invocations(rows)
//@ pass finish: workgroups(1)

struct Params { rows: u32, cols: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> sum: array<u32>;
@group(0) @binding(3) var<storage, read_write> row_sums: array<u32>;

@compute @workgroup_size(64)
fn add_rows(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.rows {
        row_sums[id.x] = 0;
        for (var col = 0u; col < params.cols; col++) {
            row_sums[id.x] += x[id.x * params.cols + col];
        }
    }
}

@compute @workgroup_size(1)
fn finish() {
    sum[0] = 0;
    for (var row = 0u; row < params.rows; row++) {
        // Never true here. It keeps `x` bound in a pass that runs even when `x` is empty.
        if row >= params.rows {
            sum[0] = x[0];
        }
        sum[0] += row_sums[row];
    }
}

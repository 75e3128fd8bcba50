//! Names and comments of the kinds that Rust's lints object to, as in camelCase, https://example.com and ["quoted"].
//! - A list item
//! that runs on.

/// 	Indented with a tab, with an odd ` and <b>HTML</b>.
struct HTTP {
    a: u32, b: u32, c: u32, d: u32, x: u32, y: u32, foo: u32, _hidden: u32,
    value_a: u32, value_b: u32, gains: u32, gaits: u32, _1: u32,
}
struct table_t { table_t_low: array<vec4<f32>, 2000>, table_t_high: vec4<f32>, table_t_end: vec4<f32> }
struct Huge { first: u32, @size(1000000) second: u32 }

//@ default table_t_end.x = 3.14159265
//@ default _http.a = 1000000

const PI = 3.14159265;
const largeTable = array<vec3<f32>, 2000>();
const a = 1000000u;

override on = true;
override off = false;
override maybe: bool;
override never: bool;
override always: bool;
override surely: bool;
@group(0) @binding(0) var<uniform> _http: HTTP;
@group(0) @binding(1) var<uniform> table: table_t;
@group(0) @binding(2) var<storage, read_write> huge: Huge;

@compute @workgroup_size(1)
fn lints() { huge.first = _http.a + u32(table.table_t_end.x); }

@compute @workgroup_size(1)
fn other() {}

// Names that are keywords in Rust, that differ only in case, or that the prelude or generated code has taken.
struct Option { box: u32, dyn: u32, gen: u32, in: u32, None: u32, _pad0: u32, tileSize: vec2<u32>, tile_size: u32 }
struct Result { Ok: u32, PLANS: u32 }
struct Args { größe: u32 }
struct Args_ { foo: u32 }
struct Kernel { result: Result }
struct Default { value: u32 }
struct Iterator { value: u32 }
struct usize { a: Default, b: Iterator, c: Args, d: Args_, e: Kernel }

override values = 0u;
@group(0) @binding(0) var<uniform> in: Option;
@group(0) @binding(1) var<uniform> grid: u32;
@group(0) @binding(2) var<storage> args: usize;
@group(0) @binding(3) var<storage, read_write> Grid: array<u32>;

@compute @workgroup_size(1)
fn gen() {
    Grid[0] = in.box + in.dyn + in.gen + in.in + in.None + in._pad0 + in.tileSize.y + in.tile_size;
}

@compute @workgroup_size(1)
fn Gen() {
    Grid[1] = grid + args.c.größe + args.d.foo + args.e.result.Ok + values;
}

//! The `//@ candidate` and `//@ prefer` directives.

use insta::assert_snapshot;

use crate::{Project, errors};

const SHADER: &str = "@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
//@ pass main: workgroups(1)
@compute @workgroup_size(1)
fn main() { y[0] = n; }";

fn create_project(directives: &str) -> Project {
    Project::shader(&format!("{directives}\n{SHADER}"))
}

#[test]
fn the_reference_page_lists_candidates_and_preferences() {
    let project = create_project(
        "//@ let half = tile / 2
         //@ candidate small: tile = 8, size = half
         //@ candidate large: size = device.compute_units, tile = if n > 9 { 64 } else { 32 }, if half <= n
         //@ prefer large if n > 1000
         //@ prefer small if n > 100
         //@ prefer large
         //@ prefer if n > 1
         //@ prefer if n < 5000
         //@ when size > 0",
    );
    let page = project.load().unwrap().describe(&[]).unwrap();
    assert_snapshot!(page[page.find("## Variants").unwrap()..]);
}

#[test]
fn invalid_candidates() {
    let too_many: String = (0..65).map(|index| format!("//@ candidate c{index}: tile = 1\n")).collect();
    assert_snapshot!(errors(
        create_project,
        &[
            "//@ candidate a",
            "//@ candidate a: tile = 1 when n > 0",
            "//@ candidate a: tile = 1\n//@ candidate a: tile = 2",
            "//@ candidate a: tile = 1, tile = 2",
            "//@ candidate a: tile = 1\n//@ candidate b: tiles = 2",
            "//@ candidate a: tile = 1, size = 2\n//@ candidate b: size = 2",
            "//@ candidate a: n = 1",
            "//@ let tile = 2\n//@ candidate a: tile = 1",
            "//@ let twice = 2 * tile\n//@ candidate a: tile = twice",
            "//@ candidate a: tile = m",
            "//@ candidate a: tile = 1\n//@ buffer y: [tile]",
            "//@ candidate a: tile = 1\n//@ let count = n / tile\n//@ prefer a if count > 4",
            "//@ candidate a: tile = 1\n//@ prefer if tile > 4",
            "//@ candidate large: tile = 1\n//@ prefer larg",
            "//@ prefer",
            &too_many,
        ]
    ));
}

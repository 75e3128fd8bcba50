//! Each kind of host-shareable type. `tests/layouts` tries random ones.

use anyhow::Result;
use kernel_runtime::{Columns3, PaddedVec3, Prefixed, f16, from_mint, kernel};

use crate::GPU;

kernel!("tests/bindings/shaders/padding.wgsl");
kernel!("tests/bindings/shaders/bare.wgsl");
kernel!("tests/bindings/shaders/halves.wgsl");
kernel!("tests/bindings/shaders/counters.wgsl");
kernel!("tests/bindings/shaders/headers.wgsl");

#[test]
fn padding_is_where_the_specification_puts_it() -> Result<()> {
    use padding::{Args, Extent, Kernel, Nest, Ray, Spaced};
    assert_eq!([size_of::<Ray>(), size_of::<Extent>(), size_of::<Spaced>(), size_of::<Nest>()], [32, 32, 64, 192]);

    let rays = GPU.upload(&[Ray::default(), Ray::default(), Ray::new(1.0, [0.0, 2.0, 0.0])])?;
    let extent = Extent { origin: [0; 3], depth: 3, corner: [4, 0, 0], layer: 5 };
    let spaced = Spaced { second: 6, third: 7, fourth: 8, ..Default::default() };
    let nest = GPU.upload(&[Nest::new(0, [Spaced::default(), spaced], [0, 9])])?;
    let mut seen = GPU.zeros(9)?;
    Kernel::new(&GPU)?.run(Args { rays: &rays, extent, nest: &nest, seen: &mut seen, grid: 1.into() })?;
    assert_eq!(seen.read()?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]);
    Ok(())
}

#[test]
fn a_buffer_shorter_than_its_fixed_array_is_an_error() -> Result<()> {
    let (rays, nest, mut seen) = (GPU.zeros(3)?, GPU.zeros(1)?, GPU.zeros(8)?);
    let args = padding::Args { rays: &rays, extent: Default::default(), nest: &nest, seen: &mut seen, grid: 1.into() };
    let error = padding::Kernel::new(&GPU)?.run(args).unwrap_err();
    assert_eq!(error.to_string(), "padding: `seen` has 32 bytes, and the shader needs at least 36");
    Ok(())
}

#[test]
fn vectors_and_matrices_come_from_arrays_and_from_glam() -> Result<()> {
    use glam::{Mat3, Mat4, Vec3, vec3};
    let turn = Mat3::from_cols_array(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0]);
    let (view, shift) = (Mat4::from_translation(vec3(10.0, 20.0, 30.0)), vec3(1.0, 2.0, 4.0));
    let (host, gains) = ([vec3(1.0, 0.0, 2.0), vec3(0.0, 3.0, 1.0)], [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);

    let (mut points, mut shadow) = (GPU.upload::<PaddedVec3<f32>>(&host.map(from_mint))?, GPU.zeros(1)?);
    bare::Kernel::new(&GPU)?.run(bare::Args {
        turn: from_mint(turn),
        shift: from_mint(shift),
        flatten: [[1.0, 0.0], [10.0, 0.0], [0.0, 100.0]],
        gains: gains.map(Into::into),
        view: &GPU.upload(&[from_mint(view)])?,
        points: &mut points,
        shadow: &mut shadow,
        grid: 1.into(),
    })?;
    let expected = [0, 1].map(|at| view.transform_point3(turn * host[at] + shift) * Vec3::from(gains[at]));
    assert_eq!(points.read()?, expected.map(|point| PaddedVec3::new(point.to_array())));
    assert_eq!(shadow.read()?, [[21.0, 400.0]]);
    Ok(())
}

#[test]
fn f16_values_need_not_fill_a_word() -> Result<()> {
    let halves = |values: [f32; 3]| values.map(f16::from_f32);
    let [red, green, blue] = halves([1.0, 2.0, 3.0]);
    let colour = GPU.upload(&[halves::Colour { red, green, blue }])?;
    let mixer = GPU.upload(&[Columns3::new([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]].map(halves))])?;
    let mut graded = GPU.zeros(3)?;
    let kernel = halves::Kernel::with_overrides(&GPU, halves::Overrides { LIFT: Some(f16::from_f32(0.5)) })?;
    kernel.run(halves::Args {
        exposure: green,
        colour: &colour,
        mixer: &mixer,
        graded: &mut graded,
        grid: 3.into(),
    })?;
    assert_eq!(size_of::<halves::Colour>(), 6);
    assert_eq!(graded.read()?, halves([6.5, 2.5, 4.5]));
    Ok(())
}

#[test]
fn atomics_are_plain_integers() -> Result<()> {
    let (mut total, mut remainders, mut extremes) = (GPU.zeros(1)?, GPU.zeros(3)?, GPU.zeros(1)?);
    let args =
        counters::Args { total: &mut total, remainders: &mut remainders, extremes: &mut extremes, grid: 20.into() };
    counters::Kernel::new(&GPU)?.run(args)?;
    assert_eq!((total.read()?, remainders.read()?), (vec![190], vec![7, 7, 6]));
    assert_eq!(extremes.read()?, [counters::Extremes { lowest: -14, claimed: 4 }]);
    Ok(())
}

#[test]
fn a_header_comes_before_a_runtime_array() -> Result<()> {
    use headers::{Args, Bounds, Kernel, Path, Samples};
    assert_eq!([size_of::<Path>(), size_of::<Samples>()], [40, 6]);

    let bounds = Bounds::new([0.0, 0.0, 3.0], [100.0, 200.0]);
    let mut path = Prefixed::upload(&GPU, &Path::new(bounds, 0), &[[7.0; 2]; 3])?;
    let samples = Samples { rate: 2.0, bias: f16::ONE };
    let samples = Prefixed::upload(&GPU, &samples, &[0.0, 0.0, 4.0].map(f16::from_f32))?;
    let words = GPU.upload(&[0, 10])?;
    Kernel::new(&GPU)?.run(Args { path: &mut path, samples: &samples, words: &words, grid: 1.into() })?;
    assert_eq!(path.read()?, (Path::new(bounds, 13), vec![[7.0; 2], [106.0, 205.0], [7.0; 2]]));
    Ok(())
}

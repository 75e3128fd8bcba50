//! What an entry point takes beside buffers: grids, textures, immediates and overrides, under any names.

use anyhow::Result;
use kernel_runtime::{
    ErrorKind, Gpu, Grid, bytemuck, kernel,
    wgpu::{self, Features, TextureFormat, util::DeviceExt},
};

use crate::GPU;

kernel!("tests/bindings/shaders/stages.wgsl");
kernel!("tests/bindings/shaders/images.wgsl");
kernel!("tests/bindings/shaders/immediate.wgsl");
kernel!("tests/bindings/shaders/constants.wgsl");
kernel!("tests/bindings/shaders/names.wgsl");
kernel!("tests/bindings/shaders/lanes.wgsl");
kernel!("tests/bindings/shaders/greedy.wgsl");

#[test]
fn the_grid_is_invocations_workgroups_or_a_buffer() -> Result<()> {
    let (kernel, counts) = (stages::square::Kernel::new(&GPU)?, GPU.upload(&[2, 1, 1])?);
    for grid in [Grid::invocations([5, 2]), Grid::workgroups(2), Grid::indirect(&counts)] {
        let mut squares = GPU.zeros(17)?;
        kernel.run(stages::square::Args { squares: &mut squares, grid })?;
        assert_eq!(squares.read()?, [0, 1, 4, 9, 16, 25, 36, 49, 1, 2, 5, 10, 17, 26, 37, 50, 0]);
    }
    Ok(())
}

#[test]
fn each_entry_point_takes_only_what_it_uses() -> Result<()> {
    let (terms, kept, mut sum) = (GPU.upload(&[5.0, 1.5])?, GPU.zeros(1)?, GPU.zeros(1)?);
    let args = stages::subtract::Args { terms: &terms, kept: &kept, sum: &mut sum, grid: 1.into() };
    stages::subtract::Kernel::new(&GPU)?.run(args)?;
    stages::idle::Kernel::new(&GPU)?.run(stages::idle::Args { grid: 1.into() })?;
    let wide = stages::wide::Kernel::with_overrides(&GPU, stages::Overrides { WIDTH: 4 })?;
    wide.run(stages::wide::Args { grid: 1.into() })?;
    assert_eq!(sum.read()?, [3.5]);
    Ok(())
}

/// A texture of two texels.
fn texture(format: TextureFormat, usage: wgpu::TextureUsages, texels: &[u8]) -> wgpu::TextureView {
    let descriptor = wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: 2, height: 1, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: usage | wgpu::TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
        texture_binding_view_dimension: None,
    };
    let texture = GPU.device().create_texture_with_data(GPU.queue(), &descriptor, Default::default(), texels);
    texture.create_view(&Default::default())
}

#[test]
fn textures_and_samplers_are_bound() -> Result<()> {
    assert_eq!(images::draw::Kernel::requirements()?.features, Features::empty());
    let sampled = |format, texels| texture(format, wgpu::TextureUsages::empty(), texels);
    let canvas = texture(TextureFormat::R32Float, wgpu::TextureUsages::STORAGE_BINDING, &[0; 8]);
    let linear = wgpu::SamplerDescriptor { mag_filter: wgpu::FilterMode::Linear, ..Default::default() };
    let mut texels = GPU.zeros(2)?;
    images::draw::Kernel::new(&GPU)?.run(images::draw::Args {
        ramp: &sampled(TextureFormat::R8Unorm, &[0, 255]),
        blend: &GPU.device().create_sampler(&linear),
        depths: &sampled(TextureFormat::R32Float, bytemuck::bytes_of(&[10.0_f32, 20.0])),
        ids: &sampled(TextureFormat::R8Uint, &[3, 4]),
        canvas: &canvas,
        grid: 2.into(),
    })?;
    let args = images::fetch::Args { depths: &canvas, texels: &mut texels, grid: 2.into() };
    images::fetch::Kernel::new(&GPU)?.run(args)?;
    let texels = texels.read()?;
    assert!((texels[0] - 30.5).abs() < 0.01 && (texels[1] - 80.5).abs() < 0.01, "{texels:?}");

    // The device above filters r32float, so it would not have shown a layout that asks for too much.
    let plan = kernel_compiler::Template::load("tests/bindings/shaders/images.wgsl")?.compile(&[])?;
    let depths = plan.plan(kernel_compiler::Target::Web)?.entries[1].bindings[0].kind.clone();
    assert!(matches!(
        depths,
        kernel_plan::BindingKind::Texture { sample: kernel_plan::SampleType::UnfilterableFloat, .. }
    ));
    Ok(())
}

#[test]
fn a_wrong_or_aliased_texture_is_an_error_and_spares_the_encoder() -> Result<()> {
    let storage = |format| texture(format, wgpu::TextureUsages::STORAGE_BINDING, &[0; 8]);
    let (floats, ids) = (storage(TextureFormat::R32Float), storage(TextureFormat::R32Uint));
    let ramp = &texture(TextureFormat::R8Unorm, wgpu::TextureUsages::empty(), &[0; 2]);
    let (kernel, blend) = (images::draw::Kernel::new(&GPU)?, &GPU.device().create_sampler(&Default::default()));
    let mut encoder = GPU.device().create_command_encoder(&Default::default());
    for (canvas, cause) in [(&storage(TextureFormat::R32Sint), "R32Sint"), (&floats, "conflicting usages")] {
        let args = images::draw::Args { ramp, blend, depths: &floats, ids: &ids, canvas, grid: 2.into() };
        let error = kernel.encode(&mut encoder, args).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Rejected);
        assert!(error.to_string().starts_with("images::draw") && error.to_string().contains(cause), "{error}");
    }
    GPU.queue().submit([encoder.finish()]);
    Ok(GPU.wait()?)
}

#[test]
fn an_immediate_is_passed_by_value() -> Result<()> {
    let needs = immediate::Kernel::requirements()?;
    assert_eq!((needs.features, needs.limits.max_immediate_size), (Features::IMMEDIATES, 32));
    let (kernel, mut strokes) = (immediate::Kernel::new(&GPU)?, GPU.zeros(2)?);
    for at in 0..2 {
        let brush = immediate::Brush::new(at, [0, 0, 5 + at], 7);
        kernel.run(immediate::Args { brush, strokes: &mut strokes, grid: 1.into() })?;
    }
    assert_eq!(strokes.read()?, [35, 42]);
    Ok(())
}

#[test]
fn overrides_are_typed_and_size_the_workgroup() -> Result<()> {
    let cells_after_13_invocations = |overrides| -> Result<Vec<f32>> {
        let mut cells = GPU.zeros(40)?;
        constants::Kernel::with_overrides(&GPU, overrides)?
            .run(constants::Args { cells: &mut cells, grid: 13.into() })?;
        Ok(cells.read()?.into_iter().take_while(|cell| *cell != 0.0).collect())
    };
    let defaults = constants::Overrides { level: 1.5, WIDTH: None, HEIGHT: None, offset: None, mirrored: None };
    assert_eq!(cells_after_13_invocations(defaults)?, [1.5; 24]);
    let others = constants::Overrides { WIDTH: Some(18), offset: Some(-4), mirrored: Some(true), ..defaults };
    assert_eq!(cells_after_13_invocations(others)?, [2.5; 18]);
    Ok(())
}

#[test]
fn names_survive_keywords_and_collisions() -> Result<()> {
    let mut sums = GPU.zeros(2)?;
    let options = names::Option {
        r#box: 1,
        r#dyn: 2,
        r#gen: 4,
        r#in: 8,
        None: 16,
        _pad0: 32,
        tileSize: [0, 64],
        tile_size: 128,
        ..Default::default()
    };
    names::r#gen::Kernel::new(&GPU)?.run(names::r#gen::Args { r#in: options, Grid: &mut sums, grid: 1.into() })?;

    // The shader's `Args` gives way to the generated one, and then to the shader's own `Args_`.
    let (c, d, e) =
        (names::Args__ { größe: 2 }, names::Args_ { foo: 4 }, names::Kernel_::new(names::Result::new(8, 0)));
    let args = GPU.upload(&[names::usize_ { c, d, e, ..Default::default() }])?;
    let kernel = names::Gen::Kernel::with_overrides(&GPU, names::Overrides { values: Some(16) })?;
    kernel.run(names::Gen::Args { grid: 1, args: &args, Grid: &mut sums, grid_: 1.into() })?;
    assert_eq!(sums.read()?, [255, 31]);
    Ok(())
}

#[test]
fn enable_subgroups_runs_natively() -> Result<()> {
    assert_eq!(lanes::Kernel::requirements()?.features, Features::SUBGROUP);
    let mut total = GPU.zeros(1)?;
    lanes::Kernel::new(&GPU)?.run(lanes::Args { total: &mut total, grid: 32.into() })?;
    assert_eq!(total.read()?, [(0..32).sum::<u32>()]);
    Ok(())
}

#[test]
fn the_derived_limits_are_enough_and_the_defaults_are_not() -> Result<()> {
    let limits = greedy::Kernel::requirements()?.limits;
    assert_eq!(
        (limits.max_compute_invocations_per_workgroup, limits.max_compute_workgroup_storage_size),
        (512, 24_000)
    );
    assert_eq!(limits.max_bind_groups, 6);
    let modest = Gpu::builder().default_limits().build()?;
    assert_eq!(greedy::Kernel::new(&modest).unwrap_err().kind(), ErrorKind::Unsupported);

    let gpu = Gpu::builder().without_features(Features::all()).limits(limits).build()?;
    let mut last = gpu.zeros(1)?;
    greedy::Kernel::new(&gpu)?.run(greedy::Args { last: &mut last, grid: Grid::workgroups(1) })?;
    assert_eq!(last.read()?, [511]);
    Ok(())
}

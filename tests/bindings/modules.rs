//! A module's constants, and the structs that two modules share.

use std::any::TypeId;

use anyhow::Result;
use kernel_runtime::{Columns3, PaddedVec3, ShaderStruct, kernel};

use crate::GPU;

kernel!(mod first = "tests/bindings/shaders/samples.wgsl");
kernel!(mod second = "tests/bindings/shaders/samples.wgsl");

#[test]
fn constants_have_their_values_and_types() {
    use first::*;
    let scalars: (u32, i32, u32, f32, f64, bool, f32) = (GROUP_SIZE, DOUBLED, MASK, TINY, VAST, IS_ENABLED, LOWEST);
    assert_eq!(scalars, (2, 6, 0xffff_ffff, 1e-3, 1e300, true, f32::MIN));
    assert_eq!((ODD, LARGE), ((1_i64 << 60) + 1, 1e10_f32));
    assert_eq!(AXES, [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0]].map(PaddedVec3::new));
    assert_eq!(BASIS, Columns3::new([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]));
    assert_eq!(UNIT, Range { low: 0.0, high: 1.0 });
    assert_eq!([count, gpu_, f, other], [5, 6, 7, 8]);
}

#[test]
fn identical_structs_convert_and_share_a_buffer() -> Result<()> {
    let sample = first::Sample::new([1.0, 2.0, 3.0], first::UNIT, 1);
    let converted: second::Sample = sample.convert();
    assert_eq!(converted, second::Sample::new([1.0, 2.0, 3.0], second::UNIT, 1));
    assert_ne!(
        TypeId::of::<<first::Range as ShaderStruct>::Layout>(),
        TypeId::of::<<first::Sample as ShaderStruct>::Layout>()
    );

    let mut samples = GPU.upload(&[sample; 2])?;
    first::Kernel::new(&GPU)?.run(first::Args { samples: &mut samples, grid: 2.into() })?;
    second::Kernel::new(&GPU)?.run(second::Args { samples: &mut samples.cast_mut(), grid: 2.into() })?;
    assert_eq!(samples.cast::<second::Sample>().read()?, [second::Sample { count: 7, ..converted }; 2]);
    Ok(())
}

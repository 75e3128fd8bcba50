//! Buffers and slices, without kernels.

use kernel_runtime::ErrorKind::Argument;
use kernel_runtime::{Columns3, PaddedVec3, Prefixed, Result, bytemuck, from_mint, mint};

use crate::{GPU, fails};

#[test]
fn any_number_of_bytes_comes_back() -> Result<()> {
    for len in [0, 1, 2, 3, 4, 5, 1021] {
        let bytes: Vec<_> = (0..len).map(|i| (i % 251 + 1) as u8).collect();
        assert_eq!(GPU.upload(&bytes)?.read()?, bytes);
        assert_eq!(GPU.zeros::<u8>(len)?.read()?, vec![0; len]);
    }
    Ok(())
}

#[test]
fn an_upload_of_several_pieces_comes_back() -> Result<()> {
    let mut bytes = [1_u8, 2, 3, 4, 5, 6, 7].repeat(5 << 20);
    bytes.push(8);
    assert!(GPU.upload(&bytes)?.read()? == bytes);
    Ok(())
}

#[test]
fn writes_copies_and_clears_are_exact_to_the_byte() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut model = vec![0xff_u8; 39];
    let mut buffer = GPU.upload(&model)?;
    for turn in 0..120 {
        let start = 4 * rng.usize(..10);
        let range = start..rng.usize(start..=model.len());
        let mut data: Vec<_> = range.clone().map(|_| rng.u8(1..)).collect();
        let mut slice = buffer.slice_mut(range.clone())?;
        match turn % 3 {
            0 => slice.write(&data)?,
            1 => slice.copy_from(&GPU.upload(&data)?)?,
            _ => {
                slice.clear()?;
                data.fill(0);
            }
        }
        model[range].copy_from_slice(&data);
        assert_eq!(buffer.read()?, model);
        let from = rng.usize(..model.len());
        assert_eq!(buffer.slice(from..)?.read()?, model[from..]);
    }
    Ok(())
}

#[test]
fn slices_nest() -> Result<()> {
    let mut buffer = GPU.upload(&[0, 1, 2, 3, 4, 5])?;
    let (left, mut right) = buffer.split_at_mut(2)?;
    right.slice_mut(1..=2)?.write(&[7, 8])?;
    assert_eq!((left.read()?, right.read()?), (vec![0, 1], vec![2, 7, 8, 5]));
    Ok(())
}

#[test]
fn mistakes_are_errors_that_write_nothing() -> Result<()> {
    let mut buffer = GPU.upload(&[1_u16, 2, 3, 4])?;
    fails(buffer.slice(2..5), Argument, &["2..5", "4 elements"]);
    fails(buffer.slice(..=usize::MAX), Argument, &["4 elements"]);
    fails(buffer.write(&[0; 3]), Argument, &["3 elements", "of 4"]);
    fails(buffer.copy_from(&GPU.zeros(5)?), Argument, &["10 bytes", "of 8"]);
    fails(buffer.slice_mut(1..)?.clear(), Argument, &["misaligned", "byte 2"]);
    let (left, mut right) = buffer.split_at_mut(2)?;
    fails(right.copy_from(&left), Argument, &["one buffer"]);
    assert_eq!(buffer.read()?, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_header_stays_before_its_elements() -> Result<()> {
    let mut list = Prefixed::upload(&GPU, &[1_u32, 2], &[3_u16, 4, 5])?;
    list.write(&[6, 7], &[8, 9, 10])?;
    assert_eq!((list.len(), list.read()?), (3, ([6, 7], vec![8, 9, 10])));
    Ok(())
}

#[test]
fn three_rows_are_padded_to_four() {
    const MATRIX: Columns3<f32, 2> = Columns3::new([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_eq!(bytemuck::cast::<_, [f32; 8]>(MATRIX), [1.0, 2.0, 3.0, 0.0, 4.0, 5.0, 6.0, 0.0]);
    let minted = mint::ColumnMatrix3x2::from(MATRIX);
    assert_eq!(minted.y.x, 4.0);
    assert_eq!(from_mint::<_, Columns3<f32, 2>>(minted), MATRIX);
    assert_eq!(bytemuck::cast::<_, PaddedVec3<u32>>([1, 2, 3, 99]), [1, 2, 3].into());
}

//! Dropout, and the generator of its mask.

use super::{Kernel, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("dropout_forward", |call| apply_mask(call, "x", "y")),
    Kernel::new("dropout_backward", |call| apply_mask(call, "dy", "dx")),
];

/// Threefry-2x32 with 13 rounds.
fn generate_bits(key: [u32; 2], counter: [u32; 2]) -> u64 {
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1bd1_1bda];
    let [mut low, mut high] = counter;
    for (round, rotation) in [13, 15, 26, 6, 17, 29, 16, 24].into_iter().cycle().take(13).enumerate() {
        if round % 4 == 0 {
            low = low.wrapping_add(keys[round / 4 % 3]);
            high = high.wrapping_add(keys[(round / 4 + 1) % 3]).wrapping_add(round as u32 / 4);
        }
        low = low.wrapping_add(high);
        high = high.rotate_left(rotation) ^ low;
    }
    u64::from(high) << 32 | u64::from(low)
}

fn apply_mask(call: &Call, input: &str, output: &str) -> Tensors {
    let (p, [seed, stream, step]) = (call.field("p"), ["seed", "stream", "step"].map(|name| call.field(name) as u32));
    let get_factor = |index: usize| {
        let number = (generate_bits([seed, stream], [index as u32 / 4, step]) >> (index % 4 * 16)) as u16;
        match p {
            0.0..=1.0 if f64::from(number) < 65536.0 * p => 0.0,
            0.0..=1.0 => 1.0 / (1.0 - p),
            _ => f64::NAN,
        }
    };
    let values = call.tensor(input).iter().enumerate().map(|(index, value)| value * get_factor(index));
    named([(call.output(output, input), values.collect())])
}

//! The offsets of the adapters in one flat vector.

use std::collections::HashMap;
use std::ops::Range;

use kernel_runtime::Float;

use crate::Model;
use crate::projection::Projection;

/// Matrices start at multiples of this many elements, which is 256 bytes of f16, so that any device binds them.
const ALIGNMENT: usize = 128;

/// Each linear map `W` becomes `W + (alpha / rank) B A`. Weights, gradients and AdamW's moments are each one vector of
/// this layout, so the optimizer is one call for all of them.
///
/// Where maps are stacked, so are their `A`s, and their `B`s lie along the diagonal of one matrix.
#[derive(Default)]
pub struct Layout {
    /// `A` and then `B`, for each linear map of each layer.
    pub factors: Vec<Factor>,
    /// The length of the vector. What belongs to no factor is zero.
    pub len: usize,
    /// The whole `A` and `B` of each projection, by the name of its first part.
    matrices: HashMap<String, [Range<usize>; 2]>,
}

/// An adapter's `A` or `B`.
pub struct Factor {
    /// Its name in the adapter's file.
    pub name: String,
    /// Its rows and columns.
    pub shape: [usize; 2],
    start: usize,
    stride: usize,
}

impl Factor {
    /// Its indices in the vector, row by row.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        (self.start..).step_by(self.stride).take(self.shape[0]).flat_map(|row| row..row + self.shape[1])
    }

    /// Its elements of a vector.
    pub fn gather(&self, vector: &[f32]) -> Vec<f32> {
        self.indices().map(|index| vector[index]).collect()
    }
}

impl Layout {
    pub(crate) fn new<T: Float>(model: &Model<T>, rank: usize) -> Self {
        let mut layout = Self::default();
        for projection in model.projections() {
            let (inputs, ranks) = (projection.inputs as usize, projection.parts.len() * rank);
            let [a, b] = [inputs, projection.outputs() as usize].map(|side| layout.allocate_range(side * ranks));
            let (mut a_start, mut b_start) = (a.start, b.start);
            for (name, outputs) in &projection.parts {
                let outputs = *outputs as usize;
                layout.factors.extend([
                    Factor { name: format!("{name}.lora_a"), shape: [rank, inputs], start: a_start, stride: inputs },
                    Factor { name: format!("{name}.lora_b"), shape: [outputs, rank], start: b_start, stride: ranks },
                ]);
                a_start += rank * inputs;
                b_start += outputs * ranks + rank;
            }
            layout.matrices.insert(projection.parts[0].0.clone(), [a, b]);
        }
        layout
    }

    fn allocate_range(&mut self, len: usize) -> Range<usize> {
        let range = self.len..self.len + len;
        self.len = range.end.next_multiple_of(ALIGNMENT);
        range
    }

    /// The ranges of a projection's whole `A` and `B`.
    pub(crate) fn ranges<T>(&self, projection: &Projection<T>) -> [Range<usize>; 2] {
        self.matrices[&projection.parts[0].0].clone()
    }

    /// `A` is uniform within ±1/√inputs and `B` is zero, so training starts from the frozen model.
    pub(crate) fn initial_weights(&self, seed: u64) -> Vec<f32> {
        let (mut weights, mut random) = (vec![0.0; self.len], fastrand::Rng::with_seed(seed));
        for a in self.factors.iter().step_by(2) {
            let bound = (a.shape[1] as f32).sqrt().recip();
            a.indices().for_each(|index| weights[index] = bound * (2.0 * random.f32() - 1.0));
        }
        weights
    }

    /// One for each element of a factor, and zero elsewhere.
    pub(crate) fn mask(&self) -> Vec<f32> {
        let mut mask = vec![0.0; self.len];
        self.factors.iter().flat_map(Factor::indices).for_each(|index| mask[index] = 1.0);
        mask
    }
}

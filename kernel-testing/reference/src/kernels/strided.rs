//! Matrices whose rows lie apart in a tensor.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Call, Tensors};

/// Some columns of a tensor, which ends where its last row does.
pub(super) struct Rows {
    name: String,
    count: usize,
    columns: Range<usize>,
    /// The length of a row, with the columns of others.
    width: usize,
    stride: usize,
}

impl Rows {
    /// A `stride` of 0 means packed rows.
    pub fn new(name: &str, count: usize, width: usize, stride: usize) -> Self {
        Self { name: name.to_owned(), count, columns: 0..width, width, stride: stride.max(width) }
    }

    pub fn side_by_side<const N: usize>(name: &str, count: usize, widths: [usize; N], stride: usize) -> [Self; N] {
        let mut end = 0;
        widths.map(|width| {
            end += width;
            Self { columns: end - width..end, ..Self::new(name, count, widths.iter().sum(), stride) }
        })
    }

    /// The same place in the tensor's gradient.
    pub fn gradient(self) -> Self {
        Self { name: format!("d{}", self.name), ..self }
    }

    fn indices(&self) -> impl Iterator<Item = usize> {
        (0..self.count).flat_map(move |row| self.columns.clone().map(move |column| row * self.stride + column))
    }

    /// The matrix, packed.
    pub fn read(&self, call: &Call) -> Vec<f64> {
        let tensor = call.tensor(&self.name);
        self.indices().map(|index| tensor[index]).collect()
    }

    /// The tensors with packed matrices put in their places. All else in them keeps its value.
    pub fn write(call: &Call, matrices: impl IntoIterator<Item = (Self, Vec<f64>)>) -> Tensors {
        let mut tensors = BTreeMap::new();
        for (rows, values) in matrices {
            let len = rows.count.checked_sub(1).map_or(0, |last| last * rows.stride + rows.width);
            let tensor = tensors.entry(rows.name.clone()).or_insert_with(|| vec![None; len]);
            rows.indices().zip(values).for_each(|(index, value)| tensor[index] = Some(value));
        }
        let complete = |(name, values): (String, Vec<Option<f64>>)| {
            let before = if values.contains(&None) { call.tensor(&name) } else { &[] };
            (name, values.iter().enumerate().map(|(index, value)| value.unwrap_or_else(|| before[index])).collect())
        };
        tensors.into_iter().map(complete).collect()
    }
}

//! The layouts that a shape describes.

use crate::{Expr, Op};

/// Rows with gaps between them, whose extent is the dimension `(count - 1) * pitch + width`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StridedRows<'a> {
    /// The number of rows.
    pub count: &'a Expr,
    /// The elements from one row's start to the next one's.
    pub pitch: &'a Expr,
    /// The elements in a row.
    pub width: &'a Expr,
}

impl Expr {
    /// Matches `(count - 1) * pitch + width`, alone or as the `else` branch of a test for no rows.
    pub fn find_strided_rows(&self) -> Option<StridedRows<'_>> {
        let span = match self.get_operands(Op::If) {
            Some([_, Self::Number(0), span]) => span,
            _ => self,
        };
        let [last_row_start, width] = span.get_operands(Op::Add)? else { return None };
        let [last_row, pitch] = last_row_start.get_operands(Op::Mul)? else { return None };
        let [count, Self::Number(1)] = last_row.get_operands(Op::Sub)? else { return None };
        Some(StridedRows { count, pitch, width })
    }

    /// The operands, if this expression applies `op`.
    pub fn get_operands(&self, op: Op) -> Option<&[Self]> {
        match self {
            Self::Apply(actual, operands) if *actual == op => Some(operands),
            _ => None,
        }
    }
}

/// The coordinates of the element with this row-major index.
pub fn unravel_index(mut index: usize, dimensions: &[usize]) -> Vec<usize> {
    let mut coordinates = vec![0; dimensions.len()];
    for (coordinate, &dimension) in coordinates.iter_mut().zip(dimensions).rev() {
        (*coordinate, index) = (index % dimension.max(1), index / dimension.max(1));
    }
    coordinates
}

//! Arithmetic on one row that records its partial derivatives, for the references of formulas.

use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Sub};

#[derive(Default)]
pub(crate) struct Tape(RefCell<Vec<Node>>);

struct Node {
    values: Vec<f64>,
    /// The index of each operand's node, and the partial derivative for each element.
    operands: Vec<(usize, Vec<f64>)>,
}

/// A row, or one number that is broadcast along it.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    tape: &'a Tape,
    index: usize,
}

impl Tape {
    pub fn add_input(&self, values: &[f64]) -> Row<'_> {
        self.push(values.to_vec(), Vec::new())
    }

    fn push(&self, values: Vec<f64>, operands: Vec<(usize, Vec<f64>)>) -> Row<'_> {
        let mut nodes = self.0.borrow_mut();
        nodes.push(Node { values, operands });
        Row { tape: self, index: nodes.len() - 1 }
    }

    /// Returns the gradient of each node, in the order of their creation.
    pub fn backpropagate(&self, result: Row, dy: &[f64]) -> Vec<Vec<f64>> {
        let nodes = self.0.borrow();
        let mut gradients = Vec::from_iter(nodes.iter().map(|node| vec![0.0; node.values.len()]));
        gradients[result.index] = dy.to_vec();
        for index in (0..=result.index).rev() {
            let (earlier, [gradient, ..]) = gradients.split_at_mut(index) else { unreachable!() };
            for (operand, partials) in &nodes[index].operands {
                let len = earlier[*operand].len();
                for (col, partial) in partials.iter().enumerate() {
                    earlier[*operand][col % len] += partial * gradient[col % gradient.len()];
                }
            }
        }
        gradients
    }
}

impl Row<'_> {
    pub fn get_values(self) -> Vec<f64> {
        self.tape.0.borrow()[self.index].values.clone()
    }

    /// Applies a function that returns a value and its derivative.
    pub fn map(self, function: impl Fn(f64) -> (f64, f64)) -> Self {
        let (values, partials) = self.get_values().into_iter().map(function).unzip();
        self.tape.push(values, vec![(self.index, partials)])
    }

    pub fn sum(self) -> Self {
        let values = self.get_values();
        self.tape.push(vec![values.iter().sum()], vec![(self.index, vec![1.0; values.len()])])
    }

    pub fn mean(self) -> Self {
        self.sum() / self.get_values().len() as f64
    }

    fn combine(self, other: Self, function: fn(f64, f64) -> (f64, (f64, f64))) -> Self {
        let (a, b) = (self.get_values(), other.get_values());
        let len = if a.len() == 1 { b.len() } else { a.len() };
        let (values, (da, db)) = (0..len).map(|col| function(a[col % a.len()], b[col % b.len()])).unzip();
        self.tape.push(values, vec![(self.index, da), (other.index, db)])
    }
}

macro_rules! implement_operator {
    ($operator:ident, $method:ident, $function:expr) => {
        impl $operator for Row<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.combine(other, $function)
            }
        }

        impl $operator<f64> for Row<'_> {
            type Output = Self;

            fn $method(self, other: f64) -> Self {
                self.$method(self.tape.add_input(&[other]))
            }
        }
    };
}

implement_operator!(Add, add, |a, b| (a + b, (1.0, 1.0)));
implement_operator!(Sub, sub, |a, b| (a - b, (1.0, -1.0)));
implement_operator!(Mul, mul, |a, b| (a * b, (b, a)));
implement_operator!(Div, div, |a, b| (a / b, (1.0 / b, -a / b / b)));

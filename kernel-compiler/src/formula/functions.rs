//! The functions that a formula can call: their nodes and their derivatives, which follow PyTorch at ties and kinks.

use std::f32::consts::{LN_2, PI};

use naga::MathFunction;

use super::graph::{Graph, NodeId, Op, Type};

/// The functions of one f32 that a formula can call beside WGSL's own, unless its file declares that name.
pub(super) const EXTENSIONS: [&str; 9] =
    ["row_sum", "row_mean", "row_max", "sigmoid", "softplus", "relu", "gelu", "gelu_tanh", "silu"];

/// Each function whose derivative is a function of its own, which takes the argument and the result's gradient.
pub(super) const BACKWARD_FUNCTIONS: [(&str, &str); 6] = [
    ("relu", "relu_backward"),
    ("gelu", "gelu_backward"),
    ("gelu_tanh", "gelu_tanh_backward"),
    ("silu", "silu_backward"),
    ("sigmoid", "sigmoid_backward"),
    ("tanh", "tanh_backward"),
];

/// The gradient that one node passes to an operand, and the condition under which it passes any.
pub(super) struct Contribution {
    pub value: NodeId,
    pub condition: Option<NodeId>,
}

impl Graph {
    /// Inserts a call of one of [`EXTENSIONS`].
    pub(super) fn call_extension(&mut self, name: &'static str, x: NodeId) -> NodeId {
        match name {
            "row_sum" => self.row_sum(x),
            "row_max" => self.row_max(x),
            "row_mean" if !self[x].varies => x,
            "row_mean" => {
                let (sum, cols) = (self.row_sum(x), self.cols());
                self.div(sum, cols)
            }
            _ => self.call(name, &[x]),
        }
    }

    /// Inserts a call of one of WGSL's functions, or returns `None` if a formula cannot call it.
    pub(super) fn call_builtin(&mut self, function: MathFunction, arguments: &[NodeId]) -> Option<NodeId> {
        use MathFunction as M;
        let [zero, one] = [0.0, 1.0].map(|value| self.float(value));
        let name = match (function, arguments) {
            (M::Degrees, &[x]) => return Some(self.scale(180.0 / PI, x)),
            (M::Radians, &[x]) => return Some(self.scale(PI / 180.0, x)),
            (M::Saturate, &[x]) => return Some(self.call("clamp", &[x, zero, one])),
            (M::Atan, &[x]) => return Some(self.call("atan2", &[x, one])),
            (M::Distance, &[a, b]) => {
                let difference = self.sub(a, b);
                return Some(self.call("abs", &[difference]));
            }
            (M::Fma, &[a, b, c]) => {
                let product = self.mul(a, b);
                return Some(self.add(product, c));
            }
            (M::Mix, &[a, b, t]) => {
                let complement = self.sub(one, t);
                let (first, second) = (self.mul(a, complement), self.mul(b, t));
                return Some(self.add(first, second));
            }
            (M::SmoothStep, &[low, high, x]) => {
                let (offset, width) = (self.sub(x, low), self.sub(high, low));
                let ratio = self.div(offset, width);
                let t = self.call("clamp", &[ratio, zero, one]);
                let (square, three, double) = (self.mul(t, t), self.float(3.0), self.scale(2.0, t));
                let slope = self.sub(three, double);
                return Some(self.mul(square, slope));
            }
            (M::Pow, &[x, exponent]) => return Some(self.raise(x, exponent)),
            (M::Abs | M::Length, _) => "abs",
            (M::Min, _) => "min",
            (M::Max, _) => "max",
            (M::Clamp, _) => "clamp",
            (M::Sign, _) => "sign",
            (M::Step, _) => "step",
            (M::Floor, _) => "floor",
            (M::Ceil, _) => "ceil",
            (M::Round, _) => "round",
            (M::Trunc, _) => "trunc",
            (M::Fract, _) => "fract",
            (M::Sqrt, _) => "sqrt",
            (M::InverseSqrt, _) => "inverseSqrt",
            (M::Exp, _) => "exp",
            (M::Exp2, _) => "exp2",
            (M::Ldexp, _) => "ldexp",
            (M::Log, _) => "log",
            (M::Log2, _) => "log2",
            (M::Sin, _) => "sin",
            (M::Cos, _) => "cos",
            (M::Tan, _) => "tan",
            (M::Asin, _) => "asin",
            (M::Acos, _) => "acos",
            (M::Atan2, _) => "atan2",
            (M::Sinh, _) => "sinh",
            (M::Cosh, _) => "cosh",
            (M::Tanh, _) => "tanh",
            (M::Asinh, _) => "asinh",
            (M::Acosh, _) => "acosh",
            (M::Atanh, _) => "atanh",
            _ => return None,
        };
        Some(self.call(name, arguments))
    }

    /// A small integer power is a product, which is faster and more accurate than `pow`.
    fn raise(&mut self, x: NodeId, exponent: NodeId) -> NodeId {
        let Some(count) = self.get_float(exponent).filter(|count| count.fract() == 0.0 && count.abs() <= 8.0) else {
            return self.call("pow", &[x, exponent]);
        };
        let one = self.float(1.0);
        let power = (0..count.abs() as u32).fold(one, |power, _| self.mul(power, x));
        if count < 0.0 { self.div(one, power) } else { power }
    }

    /// Returns what the f32 node `id`, whose gradient is `g`, passes to its f32 operand with this index.
    pub(super) fn differentiate_node(&mut self, id: NodeId, index: usize, g: NodeId) -> Option<Contribution> {
        let (op, operands) = (self[id].op, self[id].operands.clone());
        let (a, b) = (operands[0], *operands.get(1).unwrap_or(&operands[0]));
        let other = if index == 0 { b } else { a };
        let pass_if = |value, condition| Some(Contribution { value, condition: Some(condition) });
        let value = match (op, index) {
            (Op::Infix("+") | Op::Call("fract") | Op::RowSum, _) | (Op::Infix("-" | "%"), 0) => g,
            (Op::Infix("-") | Op::Prefix("-"), _) => self.neg(g),
            (Op::Infix("*"), _) => self.mul(g, other),
            (Op::Infix("/"), 0) => self.div(g, b),
            // In terms of `a` and not of the quotient, so that a row's sum of it need not wait for `b`.
            (Op::Infix("/"), _) => {
                let product = self.mul(g, a);
                let once = self.div(product, b);
                let twice = self.div(once, b);
                self.neg(twice)
            }
            (Op::Infix("%"), _) => {
                let ratio = self.div(a, b);
                let quotient = self.call("trunc", &[ratio]);
                let product = self.mul(g, quotient);
                self.neg(product)
            }
            (Op::Select, 0) => return pass_if(g, self.not(operands[2])),
            (Op::Select, _) => return pass_if(g, operands[2]),
            // Equal maxima share the gradient. A NaN equals nothing, which makes every share non-finite. A driver
            // may drop that from a product with the indicator, and keeps it in a select.
            (Op::RowMax, _) => {
                let is_max = self.compare(a, "==", id);
                let indicator = self.convert(is_max, Type::F32);
                let count = self.row_sum(indicator);
                let share = self.div(g, count);
                let (zero, is_below) = (self.float(0.0), self.compare(a, "<", id));
                self.select(share, zero, is_below)
            }
            (Op::Call(name @ ("max" | "min")), _) => {
                let (is_tie, half) = (self.compare(a, "==", b), self.scale(0.5, g));
                let is_beaten = self.compare(operands[index], if name == "max" { "<" } else { ">" }, other);
                return pass_if(self.select(g, half, is_tie), self.not(is_beaten));
            }
            (Op::Call("clamp"), _) => return pass_if(g, self.test_clamp_operand(&operands, index)),
            (Op::Call("pow"), _) => return Some(self.differentiate_power(id, index, g)),
            (Op::Call("atan2"), _) => {
                let (a_squared, b_squared) = (self.mul(a, a), self.mul(b, b));
                let (product, norm) = (self.mul(g, other), self.add(a_squared, b_squared));
                let quotient = self.div(product, norm);
                let (value, zero) = (if index == 0 { quotient } else { self.neg(quotient) }, self.float(0.0));
                let may_be_origin = [a, b].iter().all(|&it| self.get_float(it).is_none_or(|value| value == 0.0));
                return Some(Contribution { value, condition: may_be_origin.then(|| self.not_equal(norm, zero)) });
            }
            (Op::Call("ldexp"), _) => self.call("ldexp", &[g, b]),
            (Op::Detach | Op::Call("sign" | "step" | "floor" | "ceil" | "round" | "trunc"), _) => return None,
            (Op::Call(name), _) => self.differentiate_unary(name, a, id, g),
            _ => unreachable!("{op:?} has no f32 operand and result"),
        };
        Some(Contribution { value, condition: None })
    }

    /// Whether the operand of `clamp` with this index is the result. `x` is, at either bound.
    fn test_clamp_operand(&mut self, operands: &[NodeId], index: usize) -> NodeId {
        let &[x, low, high] = operands else { unreachable!("`clamp` has three operands") };
        let tests =
            [[(x, ">=", low), (x, "<=", high)], [(x, "<", low), (low, "<", high)], [(x, ">", high), (high, "<", low)]];
        let [first, second] = tests[index].map(|(a, operator, b)| self.compare(a, operator, b));
        if index == 2 { self.or(first, second) } else { self.and(first, second) }
    }

    fn differentiate_power(&mut self, power: NodeId, index: usize, g: NodeId) -> Contribution {
        let &[base, exponent] = &self[power].operands[..] else { unreachable!("`pow` has two operands") };
        let [zero, one] = [0.0, 1.0].map(|value| self.float(value));
        let (slope, condition) = if index == 0 {
            let lowered = self.sub(exponent, one);
            let lower_power = self.raise(base, lowered);
            (
                self.mul(exponent, lower_power),
                self.get_float(exponent).is_none().then(|| self.not_equal(exponent, zero)),
            )
        } else {
            let (is_zero, is_nonnegative) = (self.compare(base, "==", zero), self.compare(exponent, ">=", zero));
            let (logarithm, is_flat) = (self.call("log", &[base]), self.and(is_zero, is_nonnegative));
            (self.mul(power, logarithm), Some(self.not(is_flat)))
        };
        Contribution { value: self.mul(g, slope), condition }
    }

    /// Returns the gradient of `x`, where `y = name(x)` has the gradient `g`.
    fn differentiate_unary(&mut self, name: &str, x: NodeId, y: NodeId, g: NodeId) -> NodeId {
        if let Some(&(_, backward)) = BACKWARD_FUNCTIONS.iter().find(|(forward, _)| *forward == name) {
            return self.call(backward, &[x, g]);
        }
        let one = self.float(1.0);
        // The factors of 1 - x² do not cancel near |x| = 1.
        let (plus_one, one_minus, minus_one) = (self.add(x, one), self.sub(one, x), self.sub(x, one));
        let slope = match name {
            "abs" => self.call("sign", &[x]),
            "softplus" => self.call("sigmoid", &[x]),
            "exp" => y,
            "exp2" => self.scale(LN_2, y),
            "log" => return self.div(g, x),
            "log2" | "sqrt" | "atanh" => {
                let divisor = match name {
                    "log2" => self.scale(LN_2, x),
                    "sqrt" => self.scale(2.0, y),
                    _ => self.mul(plus_one, one_minus),
                };
                return self.div(g, divisor);
            }
            "inverseSqrt" => {
                // `g` comes first, since the cube alone can overflow.
                let half = self.scale(-0.5, g);
                return [y; 3].into_iter().fold(half, |product, factor| self.mul(product, factor));
            }
            "sin" => self.call("cos", &[x]),
            "cos" => {
                let sine = self.call("sin", &[x]);
                self.neg(sine)
            }
            "tan" => {
                let square = self.mul(y, y);
                self.add(one, square)
            }
            "sinh" => self.call("cosh", &[x]),
            "cosh" => self.call("sinh", &[x]),
            "asinh" => {
                let square = self.mul(x, x);
                let radicand = self.add(one, square);
                self.call("inverseSqrt", &[radicand])
            }
            "asin" | "acos" | "acosh" => {
                let radicand = self.mul(plus_one, if name == "acosh" { minus_one } else { one_minus });
                let slope = self.call("inverseSqrt", &[radicand]);
                if name == "acos" { self.neg(slope) } else { slope }
            }
            _ => unreachable!("`{name}` is not a function of one argument"),
        };
        self.mul(g, slope)
    }
}

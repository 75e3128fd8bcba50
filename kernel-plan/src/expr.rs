//! Integer expressions over a call's uniforms and the device's properties.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An expression over unsigned 64-bit integers, in which 0 is false. In JSON it is a number, a name, or
/// `[operator, [operands]]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Expr {
    /// A constant.
    Number(u64),
    /// A uniform's field, one of [`DEVICE_PROPERTIES`](crate::DEVICE_PROPERTIES), a variant's definition, a
    /// candidate's field, or `override.NAME`.
    Name(String),
    /// An operator and its operands.
    Apply(Op, Vec<Expr>),
}

/// The operators, which JSON spells as expressions do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "named as in Rust")]
pub enum Op {
    #[serde(rename = "+")]
    Add,
    #[serde(rename = "-")]
    Sub,
    #[serde(rename = "*")]
    Mul,
    #[serde(rename = "/")]
    Div,
    #[serde(rename = "%")]
    Rem,
    #[serde(rename = "==")]
    Eq,
    #[serde(rename = "!=")]
    Ne,
    #[serde(rename = "<")]
    Lt,
    #[serde(rename = "<=")]
    Le,
    #[serde(rename = ">")]
    Gt,
    #[serde(rename = ">=")]
    Ge,
    #[serde(rename = "&&")]
    And,
    #[serde(rename = "||")]
    Or,
    Min,
    Max,
    DivCeil,
    NextPowerOfTwo,
    /// The second operand where the first is not zero, otherwise the third. The other is not evaluated.
    If,
    /// The first operand, or the second where the first uses a name that has no value.
    OrElse,
}

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    /// A name is not known.
    #[error("`{0}` has no value")]
    Unknown(String),
    /// This part leaves the range of `u64`, divides by zero, or has the wrong number of operands.
    #[error("`{0}` overflows, is negative or divides by zero")]
    Undefined(String),
}

impl Expr {
    /// Applies an operator, at once if the operands are constants.
    pub fn apply(op: Op, operands: impl Into<Vec<Self>>) -> Self {
        let mut operands = operands.into();
        match (op, operands.as_slice()) {
            (Op::If, &[Self::Number(condition), _, _]) => operands.swap_remove(if condition == 0 { 2 } else { 1 }),
            (Op::Mul | Op::Div | Op::DivCeil, [_, Self::Number(1)]) => operands.swap_remove(0),
            (Op::Rem, [_, Self::Number(1)]) => Self::Number(0),
            _ => {
                let constant = operands.iter().all(|operand| matches!(operand, Self::Number(_)));
                let applied = Self::Apply(op, operands);
                let value = constant.then(|| applied.eval(&|_| None).ok()).flatten();
                value.map_or(applied, Self::Number)
            }
        }
    }

    /// The value, given the values of names.
    ///
    /// # Errors
    /// If a name is unknown or the arithmetic leaves the range of `u64`.
    pub fn eval(&self, value_of: &impl Fn(&str) -> Option<u64>) -> Result<u64, EvalError> {
        let (op, operands) = match self {
            Self::Number(number) => return Ok(*number),
            Self::Name(name) => return value_of(name).ok_or_else(|| EvalError::Unknown(name.clone())),
            Self::Apply(op, operands) => (*op, operands.as_slice()),
        };
        let value = match (op, operands) {
            (Op::If, [condition, yes, no]) => {
                Some(if condition.eval(value_of)? != 0 { yes } else { no }.eval(value_of)?)
            }
            (Op::And, [a, b]) => Some((a.eval(value_of)? != 0 && b.eval(value_of)? != 0).into()),
            (Op::Or, [a, b]) => Some((a.eval(value_of)? != 0 || b.eval(value_of)? != 0).into()),
            (Op::OrElse, [a, b]) => match a.eval(value_of) {
                Err(EvalError::Unknown(_)) => Some(b.eval(value_of)?),
                value => Some(value?),
            },
            (Op::NextPowerOfTwo, [a]) => a.eval(value_of)?.checked_next_power_of_two(),
            (_, [a, b]) => op.on_numbers(a.eval(value_of)?, b.eval(value_of)?),
            _ => None,
        };
        value.ok_or_else(|| EvalError::Undefined(self.to_string()))
    }

    /// This expression and all those inside it, outermost first.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            if let Self::Apply(_, operands) = part {
                pending.extend(operands.iter().rev());
            }
            Some(part)
        })
    }

    /// Whether the expression uses a name.
    pub fn uses_name(&self, name: &str) -> bool {
        self.parts().any(|part| matches!(part, Self::Name(used) if used == name))
    }

    /// How tightly the outermost operator binds.
    fn precedence(&self) -> u8 {
        match self {
            Self::Apply(Op::Or, _) => 0,
            Self::Apply(Op::And, _) => 1,
            Self::Apply(Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, _) => 2,
            Self::Apply(Op::Add | Op::Sub, _) => 3,
            Self::Apply(Op::Mul | Op::Div | Op::Rem, _) => 4,
            _ => u8::MAX,
        }
    }
}

impl Op {
    fn on_numbers(self, a: u64, b: u64) -> Option<u64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::DivCeil => (b != 0).then(|| a.div_ceil(b)),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::Eq => Some((a == b).into()),
            Self::Ne => Some((a != b).into()),
            Self::Lt => Some((a < b).into()),
            Self::Le => Some((a <= b).into()),
            Self::Gt => Some((a > b).into()),
            Self::Ge => Some((a >= b).into()),
            Self::And | Self::Or | Self::NextPowerOfTwo | Self::If | Self::OrElse => None,
        }
    }
}

impl From<u64> for Expr {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Expr {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bracketed = |operand: &Self, needed| if needed { format!("({operand})") } else { operand.to_string() };
        let precedence = self.precedence();
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Name(name) => f.write_str(name),
            Self::Apply(op, operands) => match (op, operands.as_slice()) {
                (Op::If, [condition, yes, no]) => write!(f, "if {condition} {{ {yes} }} else {{ {no} }}"),
                (_, [a, b]) if precedence < u8::MAX => {
                    let (a, b) =
                        (bracketed(a, a.precedence() < precedence), bracketed(b, b.precedence() <= precedence));
                    write!(f, "{a} {op} {b}")
                }
                _ => write!(f, "{op}({})", operands.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
            },
        }
    }
}

//! Constant values, as they are read from naga's IR and written as WGSL.

use half::f16;
use naga::{Arena, ArraySize, Expression, Handle, Literal, Module, Scalar, ScalarKind, Type, TypeInner};

/// The most scalars that [`list_literals`] returns.
const MAX_LITERALS: usize = 1 << 16;

/// Lists the scalars of an evaluated expression in memory order. Returns `None` for any other, or a very large one.
pub(crate) fn list_literals(
    module: &Module,
    arena: &Arena<Expression>,
    handle: Handle<Expression>,
) -> Option<Vec<Literal>> {
    match arena[handle] {
        Expression::Literal(literal) => Some(vec![literal]),
        Expression::Constant(constant) => {
            list_literals(module, &module.global_expressions, module.constants[constant].init)
        }
        Expression::ZeroValue(ty) => list_zeros(module, ty),
        Expression::Splat { size, value } => Some(list_literals(module, arena, value)?.repeat(size as usize)),
        Expression::Compose { ref components, .. } => {
            concatenate(components.iter().map(|&component| list_literals(module, arena, component)))
        }
        _ => None,
    }
}

fn list_zeros(module: &Module, ty: Handle<Type>) -> Option<Vec<Literal>> {
    let (element, count) = match module.types[ty].inner {
        TypeInner::Scalar(scalar) => (vec![Literal::zero(scalar)?], 1),
        TypeInner::Vector { size, scalar } => (vec![Literal::zero(scalar)?], size as usize),
        TypeInner::Matrix { columns, rows, scalar } => (vec![Literal::zero(scalar)?], columns as usize * rows as usize),
        TypeInner::Array { base, size: ArraySize::Constant(length), .. } => {
            (list_zeros(module, base)?, length.get() as usize)
        }
        TypeInner::Struct { ref members, .. } => (concatenate(members.iter().map(|it| list_zeros(module, it.ty)))?, 1),
        _ => return None,
    };
    (element.len().checked_mul(count)? <= MAX_LITERALS).then(|| element.repeat(count))
}

fn concatenate(mut parts: impl Iterator<Item = Option<Vec<Literal>>>) -> Option<Vec<Literal>> {
    parts.try_fold(Vec::new(), |mut literals, part| {
        literals.extend(part?);
        (literals.len() <= MAX_LITERALS).then_some(literals)
    })
}

pub(in crate::lower) fn to_number(literal: Literal) -> f64 {
    match literal {
        Literal::F64(value) | Literal::AbstractFloat(value) => value,
        Literal::F32(value) => value.into(),
        Literal::F16(value) => value.into(),
        Literal::U16(value) => value.into(),
        Literal::I16(value) => value.into(),
        Literal::U32(value) => value.into(),
        Literal::I32(value) => value.into(),
        Literal::U64(value) => value as f64,
        Literal::I64(value) | Literal::AbstractInt(value) => value as f64,
        Literal::Bool(value) => u8::from(value).into(),
    }
}

/// Returns the largest finite value of a floating-point type, and that of `f64` for any other.
pub(in crate::lower) fn get_max(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F16 => f16::MAX.into(),
        Scalar::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

/// A numeric scalar, vector or matrix.
#[derive(Clone)]
pub(in crate::lower) struct Value {
    pub scalar: Scalar,
    /// 1 unless it is a matrix.
    pub column_count: usize,
    /// In column-major order.
    pub numbers: Vec<f64>,
}

impl Value {
    /// A scalar or a vector, with `numbers` rounded to `scalar`. One that is out of its range becomes infinite.
    pub fn new(scalar: Scalar, numbers: impl IntoIterator<Item = f64>) -> Self {
        let round = |number: f64| match scalar {
            _ if number.abs() > get_max(scalar) => f64::INFINITY,
            Scalar::F16 => f16::from_f64(number).into(),
            Scalar::F32 => f64::from(number as f32),
            _ => number,
        };
        Self { scalar, column_count: 1, numbers: numbers.into_iter().map(round).collect() }
    }

    pub(super) fn read_last_constant(module: &Module) -> Option<Self> {
        let (_, constant) = module.constants.iter().next_back()?;
        let (scalar, column_count) = match module.types[constant.ty].inner {
            TypeInner::Scalar(scalar) | TypeInner::Vector { scalar, .. } => (scalar, 1),
            TypeInner::Matrix { columns, scalar, .. } => (scalar, columns as usize),
            _ => return None,
        };
        let literals = list_literals(module, &module.global_expressions, constant.init)?;
        Some(Self { scalar, column_count, numbers: literals.into_iter().map(to_number).collect() })
    }

    pub fn is_finite(&self) -> bool {
        self.numbers.iter().all(|number| number.is_finite())
    }

    /// Names the type of a scalar or a vector, with an abstract one made concrete.
    pub(super) fn name_concrete_type(&self) -> String {
        let scalar = match self.scalar {
            Scalar::F16 => "f16",
            Scalar::F64 => "f64",
            Scalar::I32 | Scalar::ABSTRACT_INT => "i32",
            Scalar::U32 => "u32",
            _ => "f32",
        };
        if self.numbers.len() == 1 { scalar.to_owned() } else { format!("vec{}<{scalar}>", self.numbers.len()) }
    }

    pub(super) fn to_wgsl(&self) -> String {
        // `Debug` prints the shortest text from which the `f64` is parsed exactly.
        let literals = Vec::from_iter(self.numbers.iter().map(|number| match (self.scalar.kind, self.scalar.width) {
            (ScalarKind::Float, 2) => format!("{number:?}h"),
            (ScalarKind::Float, 4) => format!("{number:?}f"),
            (ScalarKind::Float, _) => format!("{number:?}lf"),
            (ScalarKind::AbstractFloat, _) => format!("{number:?}"),
            (ScalarKind::Uint, _) => format!("{number}u"),
            (ScalarKind::Sint, _) => format!("i32({})", *number as i64),
            _ => format!("{}", *number as i64),
        }));
        match (self.column_count, literals.len()) {
            (_, 1) if literals[0].starts_with('-') => format!("({})", literals[0]),
            (_, 1) => literals.concat(),
            (1, length) => format!("vec{length}({})", literals.join(", ")),
            (columns, length) => format!("mat{columns}x{}({})", length / columns, literals.join(", ")),
        }
    }
}

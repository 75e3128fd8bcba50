//! The built-in functions that WGSL allows in const-expressions and naga cannot evaluate.

use half::f16;
use naga::{Scalar, ScalarKind};

use super::Value;

/// Takes the zero value of each template argument, and then the arguments. Returns the result, or the members of one
/// that is a struct, or `None` if no overload takes these arguments.
type Function = fn(&[Value]) -> Option<Vec<Value>>;

pub(super) fn find_function(name: &str) -> Option<Function> {
    Some(match name {
        "bitcast" => bitcast,
        "determinant" => determinant,
        "frexp" => frexp,
        "ldexp" => ldexp,
        "mix" => mix,
        "modf" => modf,
        "quantizeToF16" => quantize_to_f16,
        "smoothstep" => smoothstep,
        "transpose" => transpose,
        "pack2x16float" => {
            |values| pack(values, Scalar::F32, 2, |x| encode(Scalar::F16, x).map_or(f64::NAN, f64::from))
        }
        "pack2x16snorm" => |values| pack(values, Scalar::F32, 2, |x| (0.5 + 32767.0 * x.clamp(-1.0, 1.0)).floor()),
        "pack2x16unorm" => |values| pack(values, Scalar::F32, 2, |x| (0.5 + 65535.0 * x.clamp(0.0, 1.0)).floor()),
        "pack4x8snorm" => |values| pack(values, Scalar::F32, 4, |x| (0.5 + 127.0 * x.clamp(-1.0, 1.0)).floor()),
        "pack4x8unorm" => |values| pack(values, Scalar::F32, 4, |x| (0.5 + 255.0 * x.clamp(0.0, 1.0)).floor()),
        "pack4xI8" => |values| pack(values, Scalar::I32, 4, |x| x),
        "pack4xU8" => |values| pack(values, Scalar::U32, 4, |x| x),
        "pack4xI8Clamp" => |values| pack(values, Scalar::I32, 4, |x| x.clamp(-128.0, 127.0)),
        "pack4xU8Clamp" => |values| pack(values, Scalar::U32, 4, |x| x.min(255.0)),
        "unpack2x16float" => |values| unpack(values, Scalar::F32, 2, |bits| decode(Scalar::F16, bits)),
        "unpack2x16snorm" => {
            |values| unpack(values, Scalar::F32, 2, |bits| (f64::from(bits as i16) / 32767.0).max(-1.0))
        }
        "unpack2x16unorm" => |values| unpack(values, Scalar::F32, 2, |bits| f64::from(bits) / 65535.0),
        "unpack4x8snorm" => |values| unpack(values, Scalar::F32, 4, |bits| (f64::from(bits as i8) / 127.0).max(-1.0)),
        "unpack4x8unorm" => |values| unpack(values, Scalar::F32, 4, |bits| f64::from(bits) / 255.0),
        "unpack4xI8" => |values| unpack(values, Scalar::I32, 4, |bits| f64::from(bits as i8)),
        "unpack4xU8" => |values| unpack(values, Scalar::U32, 4, f64::from),
        _ => return None,
    })
}

/// Applies WGSL's automatic conversion to a scalar or a vector.
fn convert(value: &Value, scalar: Scalar) -> Option<Value> {
    let is_in_range = |number: &f64| match scalar {
        Scalar::I32 => i32::try_from(*number as i64).is_ok(),
        Scalar::U32 => u32::try_from(*number as i64).is_ok(),
        _ => true,
    };
    let is_convertible = value.column_count == 1 && value.scalar.automatically_converts_to(scalar);
    (is_convertible && value.numbers.iter().all(is_in_range)).then(|| Value::new(scalar, value.numbers.clone()))
}

/// Converts scalars or vectors to their common floating-point type.
fn convert_to_floats<const N: usize>(values: &[Value]) -> Option<[Value; N]> {
    let mut scalars = values.iter().map(|value| value.scalar);
    let scalar = scalars.try_fold(Scalar::ABSTRACT_FLOAT, Scalar::automatic_conversion_combine)?;
    values.iter().map(|value| convert(value, scalar)).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// Applies `function` to the components of `values`, which must have one length. The result has the first's type.
fn map_components<const N: usize>(values: [&Value; N], function: impl Fn([f64; N]) -> f64) -> Option<Value> {
    let length = values[0].numbers.len();
    let results = (0..length).map(|index| function(values.map(|value| value.numbers[index])));
    values.iter().all(|value| value.numbers.len() == length).then(|| Value::new(values[0].scalar, results))
}

/// Returns the bits of a 16-bit or 32-bit number, unless it is out of range. An abstract integer may have either sign.
fn encode(scalar: Scalar, number: f64) -> Option<u32> {
    let number = Some(Value::new(scalar, [number])).filter(Value::is_finite)?.numbers[0];
    match scalar {
        Scalar::F16 => Some(f16::from_f64(number).to_bits().into()),
        Scalar::F32 => Some((number as f32).to_bits()),
        _ => (f64::from(i32::MIN)..=f64::from(u32::MAX)).contains(&number).then_some(number as i64 as u32),
    }
}

fn decode(scalar: Scalar, bits: u32) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_bits(bits as u16).into(),
        Scalar::F32 => f32::from_bits(bits).into(),
        Scalar::I32 => bits.cast_signed().into(),
        _ => bits.into(),
    }
}

fn bitcast(values: &[Value]) -> Option<Vec<Value>> {
    let [target, value] = values else { return None };
    let width = usize::from(target.scalar.width);
    let size = width * target.numbers.len();
    let scalar = match value.scalar.kind {
        _ if value.scalar.is_abstract() && size == 2 * value.numbers.len() => Scalar::F16,
        ScalarKind::AbstractFloat => Scalar::F32,
        ScalarKind::AbstractInt => Scalar::I32,
        _ => value.scalar,
    };
    let is_supported = |scalar| matches!(scalar, Scalar::F16 | Scalar::F32 | Scalar::I32 | Scalar::U32);
    let has_shape = [target, value].iter().all(|it| it.column_count == 1);
    if !(is_supported(scalar) && is_supported(target.scalar) && has_shape)
        || size != usize::from(scalar.width) * value.numbers.len()
    {
        return None;
    }
    let mut bytes = Vec::<u8>::new();
    for &number in &value.numbers {
        bytes.extend(&encode(scalar, number)?.to_le_bytes()[..scalar.width.into()]);
    }
    let words = bytes.chunks(width).map(|chunk| chunk.iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte)));
    Some(vec![Value::new(target.scalar, words.map(|bits| decode(target.scalar, bits)))])
}

/// `encode_field` returns an integer whose low bits are a component's field, or NaN.
fn pack(values: &[Value], scalar: Scalar, length: usize, encode_field: fn(f64) -> f64) -> Option<Vec<Value>> {
    let [value] = values else { return None };
    let vector = convert(value, scalar).filter(|vector| vector.numbers.len() == length)?;
    let radix = f64::from(1 << (32 / length));
    let word = vector.numbers.iter().rfold(0.0, |word, &x| word * radix + encode_field(x).rem_euclid(radix));
    Some(vec![Value::new(Scalar::U32, [word])])
}

fn unpack(values: &[Value], scalar: Scalar, length: u32, decode_field: fn(u32) -> f64) -> Option<Vec<Value>> {
    let [value] = values else { return None };
    let [word] = convert(value, Scalar::U32)?.numbers[..] else { return None };
    let field_bits = 32 / length;
    let fields = (0..length).map(|index| (word as u32 >> (index * field_bits)) % (1 << field_bits));
    Some(vec![Value::new(scalar, fields.map(decode_field))])
}

fn quantize_to_f16(values: &[Value]) -> Option<Vec<Value>> {
    let [value] = values else { return None };
    Some(vec![Value { scalar: Scalar::F32, ..Value::new(Scalar::F16, convert(value, Scalar::F32)?.numbers) }])
}

fn mix(values: &[Value]) -> Option<Vec<Value>> {
    let [start, end, mut weight] = convert_to_floats(values)?;
    if weight.numbers.len() == 1 {
        weight.numbers = weight.numbers.repeat(start.numbers.len());
    }
    Some(vec![map_components([&start, &end, &weight], |[start, end, weight]| start * (1.0 - weight) + end * weight)?])
}

fn smoothstep(values: &[Value]) -> Option<Vec<Value>> {
    let result = map_components(convert_to_floats::<3>(values)?.each_ref(), |[low, high, x]| {
        let t = if low == high { f64::NAN } else { ((x - low) / (high - low)).clamp(0.0, 1.0) };
        t * t * (3.0 - 2.0 * t)
    });
    Some(vec![result?])
}

/// Multiplies by a power of two in two steps, since the power itself may be out of range.
fn scale(x: f64, exponent: f64) -> f64 {
    let half = (exponent / 2.0).floor();
    x * half.exp2() * (exponent - half).exp2()
}

fn ldexp(values: &[Value]) -> Option<Vec<Value>> {
    let [_, exponent] = values else { return None };
    let [mut fraction] = convert_to_floats(&values[..1])?;
    if fraction.scalar.is_abstract() && !exponent.scalar.is_abstract() {
        fraction = convert(&fraction, Scalar::F32)?;
    }
    Some(vec![map_components([&fraction, &convert(exponent, Scalar::I32)?], |[x, exponent]| scale(x, exponent))?])
}

fn frexp(values: &[Value]) -> Option<Vec<Value>> {
    let [value] = convert_to_floats(values)?;
    let find_exponent = |&x: &f64| {
        // The logarithm of a number just below a power of two may round up to an integer.
        let estimate = x.abs().log2().floor();
        if x == 0.0 { 0.0 } else { estimate + f64::from(u8::from(scale(x.abs(), -estimate) >= 1.0)) }
    };
    let scalar = if value.scalar.is_abstract() { Scalar::ABSTRACT_INT } else { Scalar::I32 };
    let exponent = Value::new(scalar, value.numbers.iter().map(find_exponent));
    Some(vec![map_components([&value, &exponent], |[x, exponent]| scale(x, -exponent))?, exponent])
}

fn modf(values: &[Value]) -> Option<Vec<Value>> {
    let [value] = convert_to_floats(values)?;
    Some(vec![map_components([&value], |[x]| x.fract())?, map_components([&value], |[x]| x.trunc())?])
}

fn transpose(values: &[Value]) -> Option<Vec<Value>> {
    let [Value { scalar, column_count: 2.., numbers }] = values else { return None };
    let row_count = numbers.len() / values[0].column_count;
    let rows = (0..row_count).flat_map(|row| numbers[row..].iter().step_by(row_count).copied());
    Some(vec![Value { column_count: row_count, ..Value::new(*scalar, rows) }])
}

fn determinant(values: &[Value]) -> Option<Vec<Value>> {
    let [Value { scalar, column_count: size @ 2.., numbers }] = values else { return None };
    let columns: Vec<_> = numbers.chunks(*size).collect();
    (numbers.len() == size * size).then(|| vec![Value::new(*scalar, [expand_cofactors(&columns)])])
}

/// Expands a determinant along the first row.
fn expand_cofactors(columns: &[&[f64]]) -> f64 {
    if columns.is_empty() {
        return 1.0;
    }
    (0..columns.len()).rfold(0.0, |later_terms, index| {
        let others = columns.iter().enumerate().filter(|(other, _)| *other != index);
        columns[index][0] * expand_cofactors(&Vec::from_iter(others.map(|(_, column)| &column[1..]))) - later_terms
    })
}

// Functions of the shader's `V` for the code that is generated from formulas. A shader gets only those that it calls.
// `compute_NAME` replaces WGSL's NAME, which on some device drops a NaN, overflows or has fewer than five digits.
// Blank lines separate the functions, so none may have one inside.

// Tests the bits, since a driver may assume that `a != a` is false.
fn compute_nan_if_either(value: V, a: V, b: V) -> V {
    let magnitude = max(bitcast<VU32>(a) & VU32(0x7fffffffu), bitcast<VU32>(b) & VU32(0x7fffffffu));
    return bitcast<V>(select(bitcast<VU32>(value), magnitude, magnitude > VU32(0x7f800000u)));
}

fn compute_max(a: V, b: V) -> V {
    return compute_nan_if_either(max(a, b), a, b);
}

fn compute_min(a: V, b: V) -> V {
    return compute_nan_if_either(min(a, b), a, b);
}

fn compute_clamp(x: V, low: V, high: V) -> V {
    return compute_min(compute_max(x, low), high);
}

// The identity, which a driver cannot see through.
fn compute_rounded(x: V) -> V {
    return bitcast<V>(bitcast<VU32>(x) ^ VU32(u32(params.rows == 0u)));
}

// Gives a non-negative `magnitude` the sign of `x`.
fn compute_copysign(magnitude: V, x: V) -> V {
    return bitcast<V>(bitcast<VU32>(magnitude) | (bitcast<VU32>(x) & VU32(0x80000000u)));
}

// log(1 + x) for x from -1/2 to 1, by the series of 2 atanh(s) in s = x / (2 + x).
fn compute_small_log1p(x: V) -> V {
    let s = x / (2.0 + x);
    let t = s * s;
    return s * (2.0 + t * (2.0 / 3.0 + t * (2.0 / 5.0 + t * (2.0 / 7.0 + t * (2.0 / 9.0 + t * (2.0 / 11.0))))));
}

fn compute_log1p(x: V) -> V {
    return select(log(1.0 + x), compute_small_log1p(x), abs(x) < V(0.5));
}

fn compute_softplus(x: V) -> V {
    return max(x, V()) + compute_small_log1p(exp(-abs(x)));
}

fn compute_sigmoid_backward(x: V, dy: V) -> V {
    let decay = exp(-abs(x));
    let reciprocal = 1.0 / (1.0 + decay);
    return dy * (decay * reciprocal * reciprocal);
}

// Near 0, where 1 - decay cancels, it is the Taylor series.
fn compute_tanh(x: V) -> V {
    let decay = exp(-2.0 * abs(x));
    let t = x * x;
    let series = x + x * t * (-1.0 / 3.0 + t * (2.0 / 15.0 - t * (17.0 / 315.0)));
    return select(compute_copysign((1.0 - decay) / (1.0 + decay), x), series, t < V(0.0625));
}

fn compute_tanh_backward(x: V, dy: V) -> V {
    return compute_sigmoid_backward(2.0 * x, 4.0 * dy);
}

fn compute_sinh(x: V) -> V {
    return compute_tanh(x) * cosh(x);
}

fn compute_asinh(x: V) -> V {
    let magnitude = abs(x);
    let moderate = compute_log1p(magnitude + x * x / (1.0 + sqrt(1.0 + x * x)));
    return compute_copysign(select(log(magnitude) + 0.693147181, moderate, magnitude < V(1e9)), x);
}

fn compute_acosh(x: V) -> V {
    return compute_asinh(sqrt(x - 1.0) * sqrt(x + 1.0));
}

fn compute_atanh(x: V) -> V {
    return compute_copysign(0.5 * compute_log1p(2.0 * abs(x) / (1.0 - abs(x))), x);
}

// The Taylor series, after a reduction of the angle to at most π/8.
fn compute_atan2(y: V, x: V) -> V {
    let small = min(abs(x), abs(y));
    let large = max(abs(x), abs(y));
    let ratio = select(select(small / large, V(1.0), small == large), V(), small == V());
    let is_rotated = ratio > V(0.414213562);
    let s = select(ratio, (ratio - 1.0) / (ratio + 1.0), is_rotated);
    let t = s * s;
    let high = 1.0 / 9.0 - t * (1.0 / 11.0 - t * (1.0 / 13.0));
    var angle = s * (1.0 - t * (1.0 / 3.0 - t * (1.0 / 5.0 - t * (1.0 / 7.0 - t * high)))) + select(V(), V(0.785398163), is_rotated);
    angle = select(angle, 1.570796327 - angle, abs(y) > abs(x));
    angle = select(angle, 3.141592654 - angle, bitcast<VI32>(x) < VI32());
    return compute_nan_if_either(compute_copysign(angle, y), x, y);
}

fn compute_asin(x: V) -> V {
    return compute_atan2(x, sqrt((1.0 - x) * (1.0 + x)));
}

fn compute_acos(x: V) -> V {
    return compute_atan2(sqrt((1.0 - x) * (1.0 + x)), x);
}

// As C's, which has results for a base of zero or less. A driver may turn the `exp2` of a `log2` into its own `pow`,
// which on lavapipe is 0 for any power of 0.
fn compute_pow(base: V, exponent: V) -> V {
    let regular = exp2(exponent * log2(select(base, abs(base), fract(exponent) == V())));
    let magnitude = select(regular, 1.0 / abs(base), (base == V()) & (exponent < V()));
    let power = select(magnitude, compute_copysign(magnitude, base), fract(0.5 * exponent) == V(0.5));
    return select(compute_nan_if_either(power, base, exponent), V(1.0), (exponent == V()) | (base == V(1.0)));
}

// The loops over a row hide WGSL's function of this name.
fn compute_step(edge: V, x: V) -> V {
    return V(edge <= x);
}

//! Seeded random formulas, against a float64 interpreter and its finite differences.

use std::sync::Arc;

use fastrand::Rng;
use kernel_testing::Cases;
use reference::{Call, Tensors};

use super::write_formula;

const TENSORS: [(&str, &str); 4] = [("x", "rows, cols"), ("value", "rows, cols"), ("weight", "cols"), ("gain", "rows")];
const ROWS: usize = 3;

/// A function as WGSL of `A`, `B` and `C`, and in float64. Each is bounded or grows slowly, and is finite everywhere.
type Function = (&'static str, fn(f64, f64, f64) -> f64);

const FUNCTIONS: &[Function] = &[
    ("A + B", |a, b, _| a + b),
    ("A - B * C", |a, b, c| a - b * c),
    ("-A * B", |a, b, _| -a * b),
    ("A / (1.5 + B * B)", |a, b, _| a / (1.5 + b * b)),
    ("A % (1.25 + abs(B))", |a, b, _| a % (1.25 + b.abs())),
    ("max(A, B) - 0.5 * min(B, C)", |a, b, c| a.max(b) - 0.5 * b.min(c)),
    ("clamp(A, B - 3.0, 0.5) + saturate(C)", |a, b, c| a.max(b - 3.0).min(0.5) + c.clamp(0.0, 1.0)),
    ("mix(A, B, sigmoid(C))", |a, b, c| a + (b - a) / (1.0 + (-c).exp())),
    ("fma(A, 0.5, smoothstep(-1.0, 1.5 + abs(B), C))", |a, b, c| {
        let t = ((c + 1.0) / (2.5 + b.abs())).clamp(0.0, 1.0);
        0.5 * a + t * t * (3.0 - 2.0 * t)
    }),
    ("select(A, B, C > 0.3 && A != 7.0 || B < -1.1)", |a, b, c| if c > 0.3 || b < -1.1 { b } else { a }),
    ("exp(tanh(A)) - exp2(-abs(B))", |a, b, _| a.tanh().exp() - (-b.abs()).exp2()),
    ("log(2.0 + A * A) * log2(3.0 + sin(B))", |a, b, _| (2.0 + a * a).ln() * (3.0 + b.sin()).log2()),
    ("sqrt(1.0 + A * A) * inverseSqrt(0.5 + abs(B))", |a, b, _| ((1.0 + a * a) / (0.5 + b.abs())).sqrt()),
    ("pow(1.0 + sigmoid(A), cos(B)) + pow(C, 2.0) / 4.0", |a, b, c| {
        (1.0 + 1.0 / (1.0 + (-a).exp())).powf(b.cos()) + c * c / 4.0
    }),
    ("tan(cos(A)) + atan(B)", |a, b, _| a.cos().tan() + b.atan()),
    ("asin(0.9 * sin(A)) * acos(0.9 * tanh(B))", |a, b, _| (0.9 * a.sin()).asin() * (0.9 * b.tanh()).acos()),
    ("atan2(0.3 + A * A, B) - atan2(C, 1.0 + abs(A))", |a, b, c| (0.3 + a * a).atan2(b) - c.atan2(1.0 + a.abs())),
    ("sinh(2.0 * sin(A)) / cosh(sin(B))", |a, b, _| (2.0 * a.sin()).sinh() / b.sin().cosh()),
    ("asinh(A) + acosh(1.5 + B * B) * atanh(0.9 * sin(C))", |a, b, c| {
        a.asinh() + (1.5 + b * b).acosh() * (0.9 * c.sin()).atanh()
    }),
    ("softplus(A) - silu(B) + relu(C - 0.1)", |a, b, c| a.exp().ln_1p() - b / (1.0 + (-b).exp()) + (c - 0.1).max(0.0)),
    ("gelu_tanh(A) + gelu(B)", |a, b, _| {
        let inner = (2.0 / std::f64::consts::PI).sqrt() * (a + 0.044715 * a.powi(3));
        0.5 * a * (1.0 + inner.tanh()) + 0.5 * b * (1.0 + libm::erf(b / 2_f64.sqrt()))
    }),
    ("A * floor(B + 0.13) / 4.0 + fract(C + 0.17)", |a, b, c| {
        a * (b + 0.13).floor() / 4.0 + (c + 0.17).rem_euclid(1.0)
    }),
    ("A * step(0.21, B) + sign(C + 0.23) * ceil(0.3 * A + 0.1)", |a, b, c| {
        a * f64::from(b >= 0.21) + (c + 0.23).signum() * (0.3 * a + 0.1).ceil()
    }),
    ("distance(A, B + 0.1) + radians(degrees(length(C - 0.1)))", |a, b, c| (a - b - 0.1).abs() + (c - 0.1).abs()),
    // `check_formula` makes `count * cols % 5u` equal 1.
    ("ldexp(A, i32(sin(B) * 1.7)) + f32(count * cols % 5u) * C", |a, b, c| a * (b.sin() * 1.7).trunc().exp2() + c),
    ("branch(A, B, C)", |a, b, c| match () {
        () if a > 0.6 => a.ln() * b,
        () if b >= -0.2 && c < 0.1 => -c,
        () if b >= -0.2 => (b + 0.3).sqrt() * c,
        () => a * c + 1.0,
    }),
];

const HELPERS: &str = "
fn branch(a: f32, b: f32, c: f32) -> f32 {
    if a > 0.6 { return log(a) * b; }
    var result = a;
    var offset: f32;
    if b < -0.2 {
        offset += 1.0;
    } else if c < 0.1 {
        return -c;
    } else {
        result = sqrt(b + 0.3);
    }
    return result * c + offset;
}";

/// A `let` statement, whose operands are indices of the tensors and then of the earlier statements.
enum Statement {
    Call(Function, [usize; 3]),
    Reduce(&'static str, usize),
}

struct Formula {
    statements: Vec<Statement>,
    has_row_result: bool,
}

impl Formula {
    /// Formulas of consecutive seeds call consecutive functions.
    fn generate(seed: usize) -> Self {
        const CALL_COUNT: usize = 5;
        let (mut rng, mut statements) = (Rng::with_seed(seed as u64), Vec::new());
        for index in 0..CALL_COUNT {
            // The first operand is the last value, so that the result depends on every statement.
            let count = TENSORS.len() + statements.len();
            let mut operands = [if index == 0 { 0 } else { count - 1 }, rng.usize(..count), rng.usize(..count)];
            if index > 0 && rng.bool() && !seed.is_multiple_of(4) {
                statements.push(Statement::Reduce(["row_sum", "row_mean", "row_max"][rng.usize(..3)], count - 1));
                operands[rng.usize(1..3)] = count;
            }
            statements.push(Statement::Call(FUNCTIONS[(seed * CALL_COUNT + index) % FUNCTIONS.len()], operands));
        }
        let has_row_result = seed % 4 == 1;
        statements.extend(has_row_result.then(|| Statement::Reduce("row_mean", TENSORS.len() + statements.len() - 1)));
        Self { statements, has_row_result }
    }

    fn to_wgsl(&self) -> String {
        let get_name = |index: usize| TENSORS.get(index).map_or(format!("v{index}"), |(name, _)| (*name).to_owned());
        let statements = self.statements.iter().zip(TENSORS.len()..).map(|(statement, index)| {
            let expression = match *statement {
                Statement::Call((text, _), [a, b, c]) => {
                    text.replace('A', &get_name(a)).replace('B', &get_name(b)).replace('C', &get_name(c))
                }
                Statement::Reduce(function, operand) => format!("{function}({})", get_name(operand)),
            };
            format!("    let v{index} = {expression};\n")
        });
        let result = ("y", if self.has_row_result { "rows" } else { "rows, cols" });
        format!(
            "//@ formula f\n{}fn f({}count: u32, cols: u32) -> f32 {{\n{}    return {};\n}}\n{HELPERS}",
            Vec::from_iter(
                TENSORS.iter().chain([&result]).map(|(name, shape)| format!("//@ buffer {name}: [{shape}]\n"))
            )
            .concat(),
            TENSORS.map(|(name, _)| format!("{name}: f32, ")).concat(),
            Vec::from_iter(statements).concat(),
            get_name(TENSORS.len() + self.statements.len() - 1),
        )
    }

    fn evaluate(&self, tensors: &Tensors, cols: usize) -> Vec<f64> {
        let evaluate_row = |row: usize| {
            let mut values = Vec::from_iter(TENSORS.map(|(name, shape)| match shape {
                "cols" => tensors[name].clone(),
                "rows" => vec![tensors[name][row]; cols],
                _ => tensors[name][row * cols..][..cols].to_vec(),
            }));
            for statement in &self.statements {
                values.push(match *statement {
                    Statement::Call((_, function), [a, b, c]) => {
                        (0..cols).map(|col| function(values[a][col], values[b][col], values[c][col])).collect()
                    }
                    Statement::Reduce("row_max", operand) => {
                        vec![values[operand].iter().copied().fold(f64::MIN, f64::max); cols]
                    }
                    Statement::Reduce("row_sum", operand) => vec![values[operand].iter().sum(); cols],
                    Statement::Reduce(_, operand) => vec![values[operand].iter().sum::<f64>() / cols as f64; cols],
                });
            }
            values.pop().unwrap().into_iter().take(if self.has_row_result { 1 } else { cols })
        };
        (0..ROWS).flat_map(evaluate_row).collect()
    }

    fn run_reference(&self, call: &Call) -> Tensors {
        const STEP: f64 = 1e-6;
        let cols = call.fields["cols"] as usize;
        if call.parameters["direction"] == "forward" {
            return [("y".to_owned(), self.evaluate(&call.tensors, cols))].into();
        }
        let compute_loss = |name: &str, index: usize, step: f64| {
            let mut tensors = call.tensors.clone();
            tensors.get_mut(name).unwrap()[index] += step;
            self.evaluate(&tensors, cols).iter().zip(&tensors["dy"]).map(|(y, dy)| y * dy).sum::<f64>()
        };
        let differentiate = |name: &str| {
            let differences = (0..call.tensors[name].len())
                .map(|index| compute_loss(name, index, STEP) - compute_loss(name, index, -STEP));
            differences.map(|difference| difference / (2.0 * STEP)).collect()
        };
        TENSORS.map(|(name, _)| (format!("d{name}"), differentiate(name))).into()
    }
}

fn check_formula(seed: usize) {
    let formula = Arc::new(Formula::generate(seed));
    let text = formula.to_wgsl();
    println!("seed {seed}:\n{text}");
    let (_directory, path) = write_formula(&text);
    let cols = if seed.is_multiple_of(3) { 7 } else { 12 };
    let cases = Cases::new(format!("{path} direction=forward,backward rows={ROWS} cols={cols} count=3"));
    // The floor allows for the cancellation in a sum of terms near 1.
    cases.with_reference(move |call| formula.run_reference(call)).floor(0.3).check();
}

/// `FORMULA_COUNT` runs more of them.
#[test]
fn random_formulas_agree_with_finite_differences() {
    (0..std::env::var("FORMULA_COUNT").map_or(24, |count| count.parse().unwrap())).for_each(check_formula);
}

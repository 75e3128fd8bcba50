//! Values and derivatives at ties, kinks and singularities, as PyTorch 2.11 gives them.

use kernel_testing::Cases;
use reference::Tensors;

use super::write_formula;

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

/// Checks a formula of `a` and `b` on one row, with `dy` = 1. Each column is `[a, b, y, da, db]`.
#[track_caller]
fn check_row(body: &str, columns: &[[f64; 5]]) {
    let buffers = ["a", "b", "y"].map(|name| format!("//@ buffer {name}: [rows, cols]\n")).concat();
    let (_directory, path) =
        write_formula(&format!("//@ formula f\n{buffers}fn f(a: f32, b: f32) -> f32 {{ {body} }}"));
    let [a, b, y, da, db] = std::array::from_fn(|index| Vec::from_iter(columns.iter().map(|column| column[index])));
    let create_cases = |direction: &str, expected: Tensors| {
        let (a, b) = (a.clone(), b.clone());
        let cases = Cases::new(format!("{path} direction={direction} rows=1 cols={}", columns.len()));
        cases
            .input("a", move |col, _| a[col])
            .input("b", move |col, _| b[col])
            .with_reference(move |_| expected.clone())
    };
    create_cases("forward", [("y".to_owned(), y)].into()).check();
    create_cases("backward", [("da".to_owned(), da), ("db".to_owned(), db)].into()).input("dy", |_, _| 1.0).check();
}

#[test]
fn equal_operands_of_max_and_min_share_the_gradient() {
    check_row("return max(a, b);", &[[1., 1., 1., 0.5, 0.5], [2., 1., 2., 1., 0.], [NAN, 1., NAN, 1., 1.]]);
    check_row("return min(a, b);", &[[1., 1., 1., 0.5, 0.5], [2., 1., 1., 0., 1.], [1., NAN, NAN, 1., 1.]]);
}

#[test]
fn clamp_passes_the_gradient_at_its_bounds() {
    let columns = [
        [0., 2., 0., 1., 0.],
        [2., 2., 2., 1., 0.],
        [3., 2., 2., 0., 1.],
        [-1., 2., 0., 0., 0.],
        [NAN, 2., NAN, 0., 0.],
    ];
    check_row("return clamp(a, 0.0, b);", &columns);
}

#[test]
fn abs_and_relu_have_no_gradient_at_zero() {
    check_row("return abs(a) + relu(b);", &[[0., 0., 0., 0., 0.], [-2., 3., 5., -1., 1.], [1., NAN, NAN, 1., 1.]]);
}

#[test]
fn equal_maxima_of_a_row_share_the_gradient() {
    check_row("return row_max(a * b + b);", &[[2., 1., 3., 1.5, 4.5], [0., 1., 3., 0., 0.], [0.5, 2., 3., 3., 2.25]]);
    check_row("return row_max(a) + b;", &[[2., 0., NAN, NAN, 1.], [NAN, 0., NAN, NAN, 1.]]);
    check_row("return row_max(a) + b;", &[[-INFINITY, 0., -INFINITY, 1., 1.], [-INFINITY, 0., -INFINITY, 1., 1.]]);
}

#[test]
fn pow_takes_any_base() {
    let columns = [
        [0., 2., 0., 0., 0.],
        [0., 0., 1., 0., 0.],
        [0., 0.5, 0., INFINITY, 0.],
        [0., -1.5, INFINITY, -INFINITY, -INFINITY],
        [0., NAN, NAN, NAN, NAN],
        [-2., 3., -8., 12., NAN],
        [-2., 0.5, NAN, NAN, NAN],
        [1., 4., 1., 4., 0.],
    ];
    check_row("return pow(a, b);", &columns);
    check_row("return pow(a, 3.0) + pow(b, -2.0);", &[[-2., -1., -7., 12., 2.], [0., 2., 0.25, 0., -0.25]]);
}

#[test]
fn atan2_has_no_gradient_at_the_origin() {
    check_row("return atan2(a, b);", &[[0., 0., 0., 0., 0.], [0., 2., 0., 0.5, 0.]]);
}

#[test]
fn a_branch_that_is_not_taken_contributes_nothing() {
    let columns = [[4., 3., 6., 0.75, 2.], [0., 3., 3., 0., 1.], [-1., 3., 3., 0., 1.], [NAN, 3., 3., 0., 1.]];
    check_row("if a > 0.0 { return sqrt(a) * b; } return b;", &columns);
    check_row("let root = sqrt(a); var y = b; if a > 0.0 { y *= root; } return y;", &columns);
    check_row("return select(b, sqrt(a) * b, a > 0.0);", &columns);
    // No element uses the row's value, whose derivative is a NaN.
    check_row("let root = sqrt(row_sum(a)); if b > 0.0 { return root; } return b;", &[[-1., -2., -2., 0., 1.]; 2]);
    check_row("if row_sum(b) > 0.0 { return row_sum(log(a)); } return b;", &[[0., -2., -2., 0., 1.]; 2]);
    check_row("let zero = 0.0; if a > 0.0 { return a; } return log(zero) / zero;", &[[1., 0., 1., 1., 0.]]);
}

#[test]
fn saturating_functions_stay_finite() {
    let columns = [[100., -100., 1., 0., 0.], [-100., 100., 100., 0., 1.], [1e30, -1e30, 1., 0., 0.]];
    check_row("return tanh(a) + softplus(b) + sigmoid(b);", &columns);
}

//! The mean squared error of each row: `y = mean((x - targets)²)`.

//@ formula mse_loss
//@ buffer x: [rows, cols]
//@ buffer targets: [rows, cols]
//@ buffer y: [rows]
/// Each row's loss.
fn mse_loss(
    /// The predictions.
    x: f32,
    /// The expected values.
    targets: f32,
) -> f32 {
    let error = x - targets;
    return row_mean(error * error);
}

//! The mean Huber loss of each row.

//@ formula huber_loss
//@ buffer x: [rows, cols]
//@ buffer targets: [rows, cols]
fn huber_loss(x: f32, targets: f32) -> f32 {
    let error = abs(x - targets);
    var loss = error - 0.5;
    if error < 1.0 {
        loss = 0.5 * error * error;
    }
    return row_mean(loss);
}

//! The periodic Snake activation, with a learned frequency for each column.

//@ formula snake
//@ buffer x: [rows, cols]
//@ buffer log_frequency: [cols]
fn snake(x: f32, log_frequency: f32) -> f32 {
    let frequency = exp(log_frequency);
    return x + pow(sin(frequency * x), 2.0) / frequency;
}

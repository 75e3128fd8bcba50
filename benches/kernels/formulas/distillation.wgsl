//! The Kullback-Leibler divergence between two rows of logits.

//@ formula distillation
//@ buffer student: [rows, cols]
//@ buffer teacher: [rows, cols]
fn distillation(student: f32, teacher: f32) -> f32 {
    let expected = log_softmax(teacher);
    return row_sum(exp(expected) * (expected - log_softmax(student)));
}

fn log_softmax(x: f32) -> f32 {
    let shifted = x - row_max(x);
    return shifted - log(row_sum(exp(shifted)));
}

//! The cosine of the angle between each pair of rows.

//@ formula cosine_similarity
//@ buffer a: [rows, cols]
//@ buffer b: [rows, cols]
fn cosine_similarity(a: f32, b: f32, eps: f32) -> f32 {
    return row_sum(a * b) * inverseSqrt(row_sum(a * a) * row_sum(b * b) + eps);
}

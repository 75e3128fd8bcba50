//! The loss curve, drawn in text.

/// A cell that is filled from the bottom by none to all of its eighths.
const CELLS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The curve so far, in one line.
pub fn sparkline(losses: &[f32]) -> String {
    Plot::new(losses, 20).line(0, 1)
}

/// The curve with its axes.
pub fn chart(losses: &[f32]) -> String {
    const HEIGHT: usize = 10;
    let plot = Plot::new(losses, 64);
    let lines = (0..HEIGHT).rev().map(|level| {
        let label = match level {
            0 => format!("{:.3}", plot.low),
            _ if level == HEIGHT - 1 => format!("{:.3}", plot.high),
            _ => String::new(),
        };
        format!("{label:>7} │{}\n", plot.line(level, HEIGHT).trim_end())
    });
    format!("{}   loss └ steps 1 to {}", lines.collect::<String>(), losses.len())
}

struct Plot {
    /// The mean loss of each column's steps.
    columns: Vec<f32>,
    low: f32,
    high: f32,
}

impl Plot {
    fn new(losses: &[f32], width: usize) -> Self {
        let mean = |steps: &[f32]| steps.iter().sum::<f32>() / steps.len() as f32;
        let columns: Vec<_> = losses.chunks(losses.len().div_ceil(width).max(1)).map(mean).collect();
        let low = columns.iter().copied().fold(f32::INFINITY, f32::min);
        Self { low, high: columns.iter().copied().fold(low, f32::max), columns }
    }

    /// The line that is `level` above the bottom one, of `height` in all.
    fn line(&self, level: usize, height: usize) -> String {
        let cell = |loss: &f32| {
            let share = (loss - self.low) / (self.high - self.low).max(f32::MIN_POSITIVE);
            let eighths = 1 + (share * (8 * height - 1) as f32).round() as usize;
            CELLS[eighths.saturating_sub(8 * level).min(8)]
        };
        self.columns.iter().map(cell).collect()
    }
}

#[test]
fn a_sparkline_spans_the_losses_and_averages_long_runs() {
    assert_eq!(sparkline(&[8.0, 5.0, 1.0]), "█▅▁");
    assert_eq!(sparkline(&[2.0]), "▁");
    assert_eq!(sparkline(&[[1.0, 5.0].repeat(10), vec![2.0; 20]].concat()), "██████████▁▁▁▁▁▁▁▁▁▁");
}

//! Where a batch's time goes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

/// The GPU time of each item of a batch. It displays as a table of kernels, slowest first, and with `{:#}`
/// as one of their shapes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    /// One for each kernel, copy and clear, in the batch's order.
    pub dispatches: Vec<Timing>,
}

/// The time of some calls of one variant of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    /// The kernel's name, or `copy` or `clear`.
    pub kernel: String,
    /// The variant that ran.
    pub variant: String,
    /// The whole numbers among its uniforms, as `rows=3 cols=5`. Empty in a sum over all shapes.
    pub shape: String,
    /// The number of calls.
    pub calls: usize,
    /// Their time in all, with all their passes.
    pub time: Duration,
}

impl Profile {
    /// The time of all items.
    pub fn total(&self) -> Duration {
        self.dispatches.iter().map(|timing| timing.time).sum()
    }

    /// The sums for each kernel and variant, slowest first.
    pub fn kernels(&self) -> Vec<Timing> {
        self.sums(|_| "")
    }

    /// The sums for each kernel, variant and shape, slowest first.
    pub fn shapes(&self) -> Vec<Timing> {
        self.sums(|timing| &timing.shape)
    }

    fn sums(&self, shape: fn(&Timing) -> &str) -> Vec<Timing> {
        let mut sums = BTreeMap::<_, Timing>::new();
        for timing in &self.dispatches {
            sums.entry((&timing.kernel, &timing.variant, shape(timing)))
                .and_modify(|sum| (sum.calls, sum.time) = (sum.calls + timing.calls, sum.time + timing.time))
                .or_insert_with(|| Timing { shape: shape(timing).to_owned(), ..timing.clone() });
        }
        let mut sums: Vec<_> = sums.into_values().collect();
        sums.sort_by_key(|sum| Reverse(sum.time));
        sums
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.total();
        let mut rows = if f.alternate() { self.shapes() } else { self.kernels() };
        rows.push(Timing { kernel: "total".into(), calls: self.dispatches.len(), time: total, ..Timing::default() });
        let left = rows.iter().map(|row| row.kernel.len()).fold("kernel".len(), usize::max);
        let right = rows.iter().map(|row| row.variant.len()).fold("variant".len(), usize::max);
        write!(f, "{:left$}  {:right$}  calls    total us     mean us   share", "kernel", "variant")?;
        for Timing { kernel, variant, shape, calls, time } in rows {
            let micros = time.as_secs_f64() * 1e6;
            let mean = micros / calls.max(1) as f64;
            let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
            write!(f, "\n{kernel:left$}  {variant:right$}  {calls:5}  {micros:10.1}  {mean:10.1}  {share:5.1}%")?;
            if !shape.is_empty() {
                write!(f, "  {shape}")?;
            }
        }
        Ok(())
    }
}

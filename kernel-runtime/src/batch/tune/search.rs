//! Finds the fastest choice for one call.

use std::time::Duration;

use kernel_plan::Selection;

use super::compare::{compare_outputs, get_tolerance};
use super::report::{ChoiceResult, TuningProgress, TuningResult};
use crate::batch::recording::RecordedCall;
use crate::error::error;
use crate::{Batch, BenchmarkOptions, Buffer, Call, Choice, ErrorKind, Result, StorageBinding};

/// Choices are timed in turn, this many times, so that a disturbance does not fall on one of them alone.
const ROUND_COUNT: usize = 3;
/// After the first round, a choice that takes more than this multiple of the best time is not timed again.
const FINALIST_RATIO: f64 = 1.5;
/// The default is replaced only by a choice that takes less than this fraction of its time, which is beyond noise.
const REPLACEMENT_RATIO: f64 = 0.97;
/// A sample repeats a short call, up to `MAX_REPEATS` times, until it takes this long.
const MIN_SAMPLE_TIME: Duration = Duration::from_micros(500);
const MAX_REPEATS: u32 = 16;

/// A recorded call on synthetic buffers.
struct Workload<'a> {
    call: &'a RecordedCall,
    bindings: Vec<StorageBinding<'a>>,
    buffers: Vec<Buffer<u8>>,
    /// The index of each writable binding, and its initial contents.
    initial_outputs: Vec<(usize, Vec<u8>)>,
}

pub(super) fn find_fastest_choice(
    call: &RecordedCall,
    shape: String,
    on_progress: &mut impl FnMut(TuningProgress<'_>),
) -> Result<TuningResult> {
    let choices = compile_choices(call)?;
    let mut workload = Workload::new(call)?;
    let mut results = check_choices(&mut workload, choices, on_progress)?;
    time_choices(&mut workload, &mut results, on_progress)?;

    let timed = results.iter().filter_map(|result| Some((&result.choice, *result.time.as_ref().ok()?)));
    let default = timed.clone().next().expect("the default has run");
    let fastest = timed.min_by_key(|&(_, time)| time).unwrap_or(default);
    let best = if fastest.1 < default.1.mul_f64(REPLACEMENT_RATIO) { fastest } else { default };
    Ok(TuningResult {
        kernel: call.program.0.name.clone(),
        shape,
        default: default.0.clone(),
        default_time: default.1,
        best: best.0.clone(),
        best_time: best.1,
        choices: results,
    })
}

/// Compiles all valid choices in parallel, and returns them, the default first.
fn compile_choices(call: &RecordedCall) -> Result<Vec<Choice>> {
    let (program, bytes) = (&call.program.0, &call.bound.configuration.bytes);
    let choices = call.without_buffers().valid_choices()?;
    let configurations = choices.iter().filter_map(|it| call.without_buffers().force_choice(it).configure().ok());
    let configurations: Vec<_> = configurations.collect();
    crate::program::compile_all(configurations.iter().flat_map(|it| &it.pipelines).map(|pipeline| &**pipeline))?;

    let default = program.name_choice(program.configure(bytes, &Selection::default())?.default_choice);
    let others = choices.into_iter().filter(|choice| *choice != default);
    Ok([default.clone()].into_iter().chain(others).collect())
}

/// Runs each choice once. One that fails, or whose outputs differ from those of the first, gets an error as its time.
fn check_choices(
    workload: &mut Workload<'_>,
    choices: Vec<Choice>,
    on_progress: &mut impl FnMut(TuningProgress<'_>),
) -> Result<Vec<ChoiceResult>> {
    let (tolerance, choice_count) = (get_tolerance(&workload.call.program.0.entry), choices.len());
    let (mut expected, mut results) = (Vec::new(), Vec::new());
    for (index, choice) in choices.into_iter().enumerate() {
        on_progress(TuningProgress::Checking { index, choice_count, choice: &choice });
        let checked = match workload.compute_outputs(&choice) {
            Err(error) if index == 0 || error.kind() == ErrorKind::DeviceLost => return Err(error),
            Err(error) => Err(error),
            Ok(actual) if index == 0 => {
                expected = actual;
                Ok(())
            }
            Ok(actual) => workload.initial_outputs.iter().enumerate().try_for_each(|(output, (binding, _))| {
                let StorageBinding { name, storage, .. } = workload.bindings[*binding];
                compare_outputs(storage.scalar, &actual[output], &expected[output], tolerance)
                    .map_err(|difference| error!(Rejected, "`{name}` differs from the default's: {difference}"))
            }),
        };
        results.push(ChoiceResult { choice, time: checked.map(|()| Duration::MAX) });
    }
    Ok(results)
}

/// Sets the time of each result that has no error to its minimum median over the rounds. The first is the default.
fn time_choices(
    workload: &mut Workload<'_>,
    results: &mut [ChoiceResult],
    on_progress: &mut impl FnMut(TuningProgress<'_>),
) -> Result<()> {
    let time_limit = Duration::from_millis(30);
    let options = BenchmarkOptions { warm_up: Duration::ZERO, time_limit, min_samples: 1, ..Default::default() };
    let warm_up = BenchmarkOptions { warm_up: Duration::from_millis(300), ..options };
    let default_time = workload.record(&results[0].choice, 1)?.benchmark(&warm_up)?.median;
    let repeats = (MIN_SAMPLE_TIME.div_duration_f64(default_time) as u32).clamp(1, MAX_REPEATS);

    let mut cutoff = Duration::MAX;
    for round in 0..ROUND_COUNT {
        for (index, result) in results.iter_mut().enumerate() {
            if let Ok(time) = &mut result.time
                && (*time <= cutoff || index == 0)
            {
                *time = (workload.record(&result.choice, repeats)?.benchmark(&options)?.median / repeats).min(*time);
            }
            if round == 0 {
                on_progress(TuningProgress::Measured(result));
            }
        }
        let times = results.iter().filter_map(|result| result.time.as_ref().ok());
        cutoff = times.min().map_or(cutoff, |best| best.mul_f64(FINALIST_RATIO));
    }
    Ok(())
}

impl<'a> Workload<'a> {
    fn new(call: &'a RecordedCall) -> Result<Self> {
        let program = &call.program.0;
        let mut bindings = program.evaluate_storage_bindings(&call.bound.configuration.bytes)?;
        for (binding, size) in bindings.iter_mut().zip(call.resources.resources().buffer_sizes()) {
            if binding.shape.is_none() {
                binding.shape = Some(vec![binding.count_elements_in(size as usize)]);
            }
        }
        let buffers = program.gpu.create_random_buffers(&bindings)?;
        let outputs = (0..bindings.len()).filter(|&index| bindings[index].storage.writable);
        let initial_outputs = outputs.map(|index| Ok((index, buffers[index].read()?))).collect::<Result<_>>()?;
        Ok(Self { call, bindings, buffers, initial_outputs })
    }

    /// A batch that runs one choice `repeats` times.
    fn record(&mut self, choice: &Choice, repeats: u32) -> Result<Batch> {
        let mut batch = self.call.program.gpu().batch();
        for _ in 0..repeats {
            batch.add_call(self.call.without_buffers().force_choice(choice).buffers(&mut self.buffers))?;
        }
        Ok(batch)
    }

    /// The contents of the writable bindings after one run from their initial contents.
    fn compute_outputs(&mut self, choice: &Choice) -> Result<Vec<Vec<u8>>> {
        self.initial_outputs.iter().try_for_each(|(index, contents)| self.buffers[*index].write(contents))?;
        self.record(choice, 1)?.run()?;
        self.initial_outputs.iter().map(|(index, _)| self.buffers[*index].read()).collect()
    }
}

impl RecordedCall {
    /// A call with the same uniforms and grid.
    fn without_buffers(&self) -> Call<'_> {
        let mut call = self.program.call();
        call.arguments.values.set_all(&self.bound.configuration.bytes);
        call.arguments.grid = self.resources.resources().grid.cloned();
        call
    }
}

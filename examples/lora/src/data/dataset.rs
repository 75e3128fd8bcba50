//! Packs tokenized records into rows, and rows into batches.

use std::path::Path;

use anyhow::{Result, ensure};
use kernel_runtime::bytemuck;

use super::encoder::RecordSink;
use super::{RecordEncoder, Token};

/// The target of a token whose prediction does not count.
pub const IGNORED: u32 = u32::MAX;

/// A chat template can expand a file without bound, so the token count has a limit of its own.
const MAX_TOKEN_COUNT: usize = 1 << 31;

/// Rows of equal length, concatenated.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Rows {
    /// The tokens that the model reads.
    pub inputs: Vec<u32>,
    /// The token that follows each, or [`IGNORED`].
    pub targets: Vec<u32>,
    /// A token attends only to those of its row that have its id. Each record is a segment, and so is the padding.
    pub segment_ids: Vec<u32>,
}

impl Rows {
    /// The number of targets that are not [`IGNORED`].
    pub fn count_targets(&self) -> usize {
        self.targets.iter().filter(|&&target| target != IGNORED).count()
    }

    fn pad(&mut self, length: usize, segment_id: u32) {
        self.inputs.resize(length, 0);
        self.targets.resize(length, IGNORED);
        self.segment_ids.resize(length, segment_id);
    }
}

/// What packing did with a file's records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// All records of the file. A plain text is one.
    pub record_count: usize,
    /// The learned tokens in all rows.
    pub target_count: usize,
    /// Records that lost their end.
    pub truncated_count: usize,
    /// Records that were left out because their prompt fills a row.
    pub overlong_count: usize,
    /// Records that were left out because they have no learned token.
    pub empty_count: usize,
    /// The smallest row length at which no record is truncated or overlong.
    pub required_row_length: usize,
}

/// All rows of a file. Rows are materialized on demand, so padding and targets take no memory.
#[derive(Debug)]
pub struct Dataset {
    /// Every token but the last of a record is an input, and its successor is its target.
    tokens: Vec<Token>,
    /// The index in `tokens` of each row's first input.
    row_starts: Vec<u32>,
    row_length: usize,
    /// The padding of the last row.
    free_length: usize,
    statistics: Statistics,
}

impl Dataset {
    /// Reads a file into rows of `row_length` tokens. `report_progress` receives the fraction of the file done.
    pub fn read(
        path: &Path,
        encoder: &RecordEncoder,
        row_length: usize,
        report_progress: &mut dyn FnMut(f64),
    ) -> Result<Self> {
        let statistics = Statistics::default();
        let mut dataset = Self { tokens: Vec::new(), row_starts: Vec::new(), row_length, free_length: 0, statistics };
        encoder.encode_file(path, report_progress, &mut dataset)?;
        let Statistics { target_count, overlong_count, required_row_length, .. } = dataset.statistics;
        ensure!(
            target_count > 0 || overlong_count == 0,
            "every record was left out, {overlong_count} because the prompt fills a row of {row_length} tokens; \
             --tokens {required_row_length} would fit them"
        );
        ensure!(target_count > 0, "it has no text to learn from");
        Ok(dataset)
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_starts.len()
    }

    /// What packing did with the records.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// The CRC-32 of the inputs of all rows, followed by their targets.
    pub fn compute_checksum(&self) -> u32 {
        let (mut inputs, mut targets) = (crc32fast::Hasher::new(), crc32fast::Hasher::new());
        for row in self.sequential_batches(1) {
            inputs.update(bytemuck::cast_slice(&row.inputs));
            targets.update(bytemuck::cast_slice(&row.targets));
        }
        inputs.combine(&targets);
        inputs.finalize()
    }

    /// Every row once, in batches of `batch_size` rows. The last batch is filled with padding.
    pub fn sequential_batches(&self, batch_size: usize) -> impl ExactSizeIterator<Item = Rows> {
        (0..self.row_count()).step_by(batch_size).map(move |first_row| {
            let mut batch = self.gather_rows((first_row..self.row_count()).take(batch_size));
            batch.pad(batch_size * self.row_length, 0);
            batch
        })
    }

    /// Endless batches of `batch_size` rows, from the index `first_step` on. Each epoch has an order of its own.
    pub fn shuffled_batches(&self, batch_size: usize, seed: u64, first_step: usize) -> impl Iterator<Item = Rows> {
        let (row_count, mut random) = (self.row_count(), fastrand::Rng::with_seed(seed));
        let epochs = std::iter::repeat_with(move || {
            let mut order: Vec<_> = (0..row_count).collect();
            random.shuffle(&mut order);
            order
        });
        let mut order = epochs.flatten().skip(first_step * batch_size);
        std::iter::repeat_with(move || self.gather_rows(order.by_ref().take(batch_size)))
    }

    fn gather_rows(&self, row_indices: impl Iterator<Item = usize>) -> Rows {
        let mut rows = Rows::default();
        for row_index in row_indices {
            let end = self.row_starts.get(row_index + 1).map_or(self.tokens.len(), |&next_start| next_start as usize);
            let (padded_length, mut segment_id) = (rows.inputs.len() + self.row_length, 0);
            for index in self.row_starts[row_index] as usize..end {
                if self.tokens[index].ends_record() {
                    segment_id += 1;
                    continue;
                }
                let target = self.tokens[index + 1];
                rows.inputs.push(self.tokens[index].id());
                rows.targets.push(if target.is_learned() { target.id() } else { IGNORED });
                rows.segment_ids.push(segment_id);
            }
            rows.pad(padded_length, segment_id);
        }
        rows
    }
}

impl RecordSink for Dataset {
    fn get_buffer(&mut self) -> &mut Vec<Token> {
        &mut self.tokens
    }

    fn finish_record(&mut self, start: usize, is_splittable: bool) -> Result<()> {
        ensure!(self.tokens.len() <= MAX_TOKEN_COUNT, "the data is over the limit of {MAX_TOKEN_COUNT} tokens");
        let (record, statistics) = (&self.tokens[start..], &mut self.statistics);
        // The inputs that a record needs are those before its last learned token.
        let count_inputs = |tokens: &[Token]| tokens.iter().rposition(|token| token.is_learned()).unwrap_or(0);
        let mut input_count = count_inputs(record);
        statistics.record_count += 1;
        statistics.empty_count += usize::from(input_count == 0);
        if !is_splittable {
            statistics.required_row_length = statistics.required_row_length.max(input_count);
            if input_count > self.row_length {
                input_count = count_inputs(&record[..=self.row_length]);
                statistics.truncated_count += usize::from(input_count > 0);
                statistics.overlong_count += usize::from(input_count == 0);
            }
        }
        if input_count == 0 {
            self.tokens.truncate(start);
            return Ok(());
        }
        statistics.target_count += record[..=input_count].iter().filter(|token| token.is_learned()).count();

        let last = start + input_count;
        self.tokens.truncate(last + 1);
        self.tokens[last].mark_record_end();
        for segment_start in (start..last).step_by(self.row_length) {
            let length = self.row_length.min(last - segment_start);
            if length > self.free_length {
                self.row_starts.push(segment_start as u32);
                self.free_length = self.row_length;
            }
            self.free_length -= length;
        }
        Ok(())
    }
}

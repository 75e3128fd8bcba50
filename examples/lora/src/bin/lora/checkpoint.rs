//! The checkpoint: a safetensors file whose metadata identifies the run.
//!
//! Format 1 has no version key, hyperparameters or tuning, and its checksum covers only the tensors.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use kernel_runtime::{OptimizerState, Tuning, bytemuck};
use lora::State;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const FORMAT_VERSION: u32 = 2;
const TENSOR_NAMES: [&str; 5] = ["weights", "m", "v", "scaler", "losses"];
const VERSION_KEY: &str = "format_version";
const CHECKSUM_KEY: &str = "checksum";
const TUNING_KEY: &str = "tuning";
const MODEL_CHECKSUM_KEY: &str = "model checksum";
const DATA_CHECKSUM_KEY: &str = "data checksum";

/// What makes a checkpoint part of a run.
pub struct RunIdentity {
    format_version: u32,
    /// By their names on the command line.
    pub options: BTreeMap<String, String>,
    /// The checksum of the model's tensors, and its hyperparameters by their GGUF keys.
    model: BTreeMap<String, String>,
    /// Of the rows, so it also covers the tokenizer and the chat template.
    data_checksum: String,
}

impl RunIdentity {
    pub fn new(
        options: BTreeMap<String, String>,
        hyperparameters: Vec<(String, String)>,
        model_checksum: u32,
        data_checksum: u32,
    ) -> Self {
        let mut model = BTreeMap::from_iter(hyperparameters);
        model.insert(MODEL_CHECKSUM_KEY.to_owned(), format!("{model_checksum:08x}"));
        Self { format_version: FORMAT_VERSION, options, model, data_checksum: format!("{data_checksum:08x}") }
    }

    /// Checks that the `current` run can continue this stored one.
    pub fn check_continuation(&self, current: &Self, accepts_new_rows: bool) -> Result<()> {
        for (key, stored) in &self.model {
            let actual = current.model.get(key).map_or("missing", String::as_str);
            ensure!(
                stored == actual,
                "its {key} is {stored}, and this run's is {actual}; use the same model or choose another --output"
            );
        }
        let (stored, actual) = (&self.data_checksum, &current.data_checksum);
        let cause = match self.format_version {
            1 => {
                "an earlier version wrote it, and either the corrected data handling or a changed file gives other rows"
            }
            _ => "the data, the tokenizer or the chat template changed, which gives other rows",
        };
        ensure!(
            accepts_new_rows || stored == actual,
            "its data checksum is {stored}, and this run's is {actual}: {cause}. The checkpoint is intact; give \
             --accept-new-rows to continue on the new rows, or choose another --output"
        );
        Ok(())
    }
}

pub struct Checkpoint {
    pub identity: RunIdentity,
    /// The choices of variants and candidates that the run uses.
    pub tuning: Option<Tuning>,
    pub state: State,
    /// One for each step taken.
    pub losses: Vec<f32>,
}

impl Checkpoint {
    pub fn serialize(&self) -> Result<Vec<u8>> {
        let (RunIdentity { options, model, data_checksum, .. }, State { weights, m, v, scaler }) =
            (&self.identity, &self.state);
        let tensors: [&[f32]; 5] = [weights, m, v, &scaler.to_array(), &self.losses];
        let mut views = Vec::new();
        for (name, values) in TENSOR_NAMES.into_iter().zip(tensors) {
            views.push((name, TensorView::new(Dtype::F32, vec![values.len()], bytemuck::cast_slice(values))?));
        }
        let mut metadata: BTreeMap<_, _> = options.clone().into_iter().chain(model.clone()).collect();
        metadata.insert(VERSION_KEY.to_owned(), FORMAT_VERSION.to_string());
        metadata.insert(DATA_CHECKSUM_KEY.to_owned(), data_checksum.clone());
        metadata.extend(self.tuning.iter().map(|tuning| (TUNING_KEY.to_owned(), tuning.to_json())));
        metadata.insert(CHECKSUM_KEY.to_owned(), compute_checksum(tensors, &metadata));
        Ok(safetensors::serialize(views, Some(metadata.into_iter().collect()))?)
    }

    pub fn deserialize(bytes: &[u8]) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| anyhow!("it is damaged ({cause}); choose another --output");
        let file = SafeTensors::deserialize(bytes).map_err(|cause| damaged(&cause))?;
        let mut metadata =
            BTreeMap::from_iter(SafeTensors::read_metadata(bytes)?.1.metadata().clone().unwrap_or_default());
        let format_version = match metadata.get(VERSION_KEY).map(|version| (version.parse(), version)) {
            None => 1,
            Some((Ok(FORMAT_VERSION), _)) => FORMAT_VERSION,
            Some((_, version)) => {
                bail!("its format version is {version}, and this program reads 1 to {FORMAT_VERSION}; upgrade `lora`")
            }
        };
        let [weights, m, v, scaler, losses] = TENSOR_NAMES.map(|name| {
            let view = file.tensor(name).map_err(|cause| damaged(&cause));
            view.map(|view| bytemuck::pod_collect_to_vec::<u8, f32>(view.data()))
        });
        let (weights, m, v, scaler, losses) = (weights?, m?, v?, scaler?, losses?);
        let (stored_checksum, no_metadata) = (metadata.remove(CHECKSUM_KEY), BTreeMap::new());
        let covered_metadata = if format_version == 1 { &no_metadata } else { &metadata };
        let checksum = compute_checksum([&weights, &m, &v, &scaler, &losses], covered_metadata);
        ensure!(stored_checksum == Some(checksum), damaged(&"its checksum is wrong"));

        metadata.remove(VERSION_KEY);
        let data_checksum = metadata.remove(DATA_CHECKSUM_KEY).ok_or_else(|| damaged(&"it has no data checksum"))?;
        ensure!(metadata.contains_key(MODEL_CHECKSUM_KEY), damaged(&"it has no model checksum"));
        let tuning = metadata.remove(TUNING_KEY).map(|json| Tuning::from_json(&json)).transpose()?;
        let (options, model) = metadata.into_iter().partition(|(key, _)| key.starts_with("--"));
        let scaler = OptimizerState::try_from(scaler.as_slice()).map_err(|cause| damaged(&cause))?;
        let identity = RunIdentity { format_version, options, model, data_checksum };
        Ok(Self { identity, tuning, state: State { weights, m, v, scaler }, losses })
    }
}

fn compute_checksum(tensors: [&[f32]; 5], metadata: &BTreeMap<String, String>) -> String {
    let mut hasher = crc32fast::Hasher::new();
    tensors.into_iter().for_each(|values| hasher.update(bytemuck::cast_slice(values)));
    metadata.iter().for_each(|(key, value)| hasher.update(format!("{key}={value}\n").as_bytes()));
    format!("{:08x}", hasher.finalize())
}

//! Tuned choices as data, and their JSON form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{ensure, error};
use crate::{Choice, Result};

/// The version of the JSON form, and of the meaning of its keys.
const FORMAT_VERSION: u32 = 1;

/// All that decides the variants and candidates on one device, beside its features and limits: the tuned choices, and
/// the number of compute units that the defaults scale with.
///
/// Different choices may round differently. To repeat a run's bits, store [`Gpu::tuning`](crate::Gpu::tuning) with its
/// checkpoint, and open the device with [`GpuBuilder::pin_tuning`](crate::GpuBuilder::pin_tuning).
///
/// ```
/// use kernel_runtime::{Gpu, Tuning};
///
/// let json = Gpu::new()?.tuning().to_json();
/// let resumed = Gpu::builder().pin_tuning(Tuning::from_json(&json)?).build()?;
/// assert_eq!(resumed.tuning().to_json(), json);
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tuning {
    pub(super) adapter: String,
    pub(super) driver: String,
    pub(crate) compute_units: u32,
    #[serde(with = "entries")]
    pub(super) choices: BTreeMap<TuningKey, Choice>,
}

/// The calls that share a tuned choice.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TuningKey {
    pub kernel: String,
    /// Covers the WGSL of all variants, their directives and the caller's overrides.
    pub kernel_hash: String,
    pub shape_class: String,
}

/// The JSON form of the tunings of any number of devices.
#[derive(Serialize, Deserialize)]
struct Document {
    version: u32,
    devices: Vec<Tuning>,
}

impl Tuning {
    pub(super) fn new(info: &wgpu::AdapterInfo, compute_units: u32) -> Self {
        let adapter = format!("{} ({})", info.name, info.backend);
        let driver = format!("{} {}", info.driver, info.driver_info).trim().to_owned();
        Self { adapter, driver, compute_units, choices: BTreeMap::new() }
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    /// If the text is malformed, is of another version, or does not describe exactly one device.
    pub fn from_json(json: &str) -> Result<Self> {
        let [tuning] = parse_document(json)?.try_into().map_err(|all: Vec<_>| {
            error!(Argument, "the tuning describes {} devices, and must describe 1", all.len())
        })?;
        Ok(tuning)
    }

    /// The JSON form, which is that of a tuning file.
    pub fn to_json(&self) -> String {
        format_document(vec![self.clone()])
    }

    /// The number of tuned choices.
    pub fn len(&self) -> usize {
        self.choices.len()
    }

    /// Whether every kernel runs its default choice.
    pub fn is_empty(&self) -> bool {
        self.choices.is_empty()
    }

    pub(crate) fn has_kernel(&self, kernel: &str) -> bool {
        self.choices.keys().any(|key| key.kernel == kernel)
    }

    pub(crate) fn get_choice(&self, key: &TuningKey) -> Option<&Choice> {
        self.choices.get(key)
    }
}

pub(super) fn parse_document(json: &str) -> Result<Vec<Tuning>> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let malformed = |cause| error!(Argument, "the tuning is malformed: {cause}");
    let Versioned { version } = serde_json::from_str(json).map_err(malformed)?;
    ensure!(
        version == FORMAT_VERSION,
        Argument,
        "the tuning has format version {version}, and this release reads version {FORMAT_VERSION}"
    );
    Ok(serde_json::from_str::<Document>(json).map_err(malformed)?.devices)
}

pub(super) fn format_document(devices: Vec<Tuning>) -> String {
    serde_json::to_string_pretty(&Document { version: FORMAT_VERSION, devices }).expect("all keys are strings") + "\n"
}

/// JSON has only string keys, so the map is a list of objects with the fields of both key and value.
mod entries {
    use serde::{Deserializer, Serializer};

    use super::{BTreeMap, Choice, Deserialize, Serialize, TuningKey};

    #[derive(Serialize, Deserialize)]
    struct Entry<K, C> {
        #[serde(flatten)]
        key: K,
        #[serde(flatten)]
        choice: C,
    }

    pub fn serialize<S: Serializer>(choices: &BTreeMap<TuningKey, Choice>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(choices.iter().map(|(key, choice)| Entry { key, choice }))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<TuningKey, Choice>, D::Error> {
        Ok(Vec::deserialize(deserializer)?.into_iter().map(|Entry { key, choice }| (key, choice)).collect())
    }
}

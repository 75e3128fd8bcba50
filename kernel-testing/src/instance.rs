//! A case, compiled for a device.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, bail};
use kernel_compiler::{Target, Template};
use kernel_plan::Scalar;
use kernel_runtime::{Call, Choice, Program, StorageBinding};
use reference::Element;

use crate::{Case, Profile};

/// The values of fields that a case need not set.
const DEFAULT_FIELDS: [(&str, f64); 6] =
    [("eps", 1e-5), ("alpha", 1.0), ("stride", 0.0), ("q_stride", 0.0), ("kv_stride", 0.0), ("first_position", 0.0)];

/// A kernel on a device, with values for its uniform.
#[derive(Clone)]
pub struct Instance {
    /// The built-in's name.
    pub kernel: String,
    /// That name, or the path of an edited copy.
    source: String,
    /// The parameters that the case sets.
    pub parameters: Vec<(String, String)>,
    /// All fields, in the uniform's order.
    pub fields: Vec<Field>,
    /// The variant that runs in place of the runtime's choice. A case sets it with `variant=NAME`.
    pub forced_variant: Option<String>,
    /// The candidate that runs in place of the runtime's choice. A case sets it with `candidate=NAME`.
    pub forced_candidate: Option<String>,
    /// The compiled kernel.
    pub program: Program,
}

/// A scalar of the uniform.
#[derive(Clone)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// Whether it is an integer.
    pub is_size: bool,
}

/// A storage binding.
#[derive(Clone)]
pub struct Tensor {
    /// Its name.
    pub name: String,
    /// The type of its elements.
    pub element: Element,
    /// How many it has.
    pub len: usize,
    /// Whether the kernel may write it.
    pub writable: bool,
    /// Whether a longer buffer is an error.
    pub exact: bool,
}

impl Tensor {
    fn new(binding: &StorageBinding<'_>) -> Result<Self> {
        let StorageBinding { name, storage, .. } = *binding;
        let element = match storage.scalar {
            Some(Scalar::U8) => Element::U8,
            Some(Scalar::F16) => Element::F16,
            Some(Scalar::U32) => Element::U32,
            Some(Scalar::I32) => Element::I32,
            Some(Scalar::F32) => Element::F32,
            _ => bail!("the reference has no element type for `{name}`"),
        };
        let len = binding.size().with_context(|| format!("`{name}` declares no shape"))? / element.size();
        Ok(Self { name: name.to_owned(), element, len, writable: storage.writable, exact: storage.exact })
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.len * self.element.size()
    }
}

impl Instance {
    /// Compiles a case. Each template, set of parameters and pipeline is compiled once in a process.
    pub fn new(case: &Case, profile: Profile) -> Result<Self> {
        Self::load(case, profile, false)
    }

    /// As [`new`](Self::new), and a kernel from a file is trusted as a built-in is, so that their times compare.
    ///
    /// # Safety
    /// Such a file must meet the conditions of [`Program::trusted`].
    pub unsafe fn new_trusted(case: &Case, profile: Profile) -> Result<Self> {
        Self::load(case, profile, true)
    }

    fn load(case: &Case, profile: Profile, trusts_files: bool) -> Result<Self> {
        type Key = (String, Vec<(String, String)>, Profile, bool);
        static TEMPLATES: Cache<String, Arc<Template>> = LazyLock::new(Mutex::default);
        static PROGRAMS: Cache<Key, Program> = LazyLock::new(Mutex::default);

        let template = get_or_compute(&TEMPLATES, case.kernel.clone(), || Ok(Arc::new(Template::load(&case.kernel)?)))?;
        let (parameters, rest): (Vec<_>, Vec<_>) =
            case.settings.iter().cloned().partition(|(name, _)| template.parameters().any(|(known, _)| known == name));
        let mut sorted = parameters.clone();
        sorted.sort();
        let program = get_or_compute(&PROGRAMS, (case.kernel.clone(), sorted, profile, trusts_files), || {
            let arguments: Vec<_> = parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
            let (gpu, plan) = (&profile.gpu()?, &template.compile(&arguments)?.plan(Target::Native)?);
            if !template.is_trusted() && !trusts_files {
                return Ok(Program::new(gpu, plan, template.name(), &[])?);
            }
            // SAFETY: the plan is that of a built-in or a formula, or the caller of `new_trusted` has vouched for it.
            Ok(unsafe { Program::trusted(gpu, plan, template.name(), &[]) }?)
        })?;

        let mut rest: HashMap<_, _> = rest.into_iter().collect();
        let (forced_variant, forced_candidate) = (rest.remove("variant"), rest.remove("candidate"));
        let fields = program.entry().fields().map(|(_, field)| Field::new(field, rest.remove(&field.name)));
        let fields = fields.collect::<Result<_>>()?;
        if let Some(name) = rest.keys().min() {
            bail!("`{name}` is neither a parameter nor a field; `kernelc show {}` lists them", case.kernel);
        }
        let (kernel, source) = (template.name().to_owned(), case.kernel.clone());
        Ok(Self { kernel, source, parameters, fields, forced_variant, forced_candidate, program })
    }

    /// The value of a parameter that the case sets.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// A call that lacks only its buffers.
    pub fn call(&self) -> Call<'_> {
        let call = self.program.call().fields(&self.list_field_values());
        let call = self.forced_variant.iter().fold(call, |call, variant| call.force_variant(variant));
        self.forced_candidate.iter().fold(call, |call, candidate| call.force_candidate(candidate))
    }

    /// This instance on each variant that is valid for its device and its shape.
    pub fn on_each_variant(&self) -> Vec<Self> {
        let forced = self.program.variants().map(|name| Self { forced_variant: Some(name.to_owned()), ..self.clone() });
        forced.filter(|instance| instance.call().variant().is_ok()).collect()
    }

    /// This instance on each valid pair of a variant and a candidate, among those that it does not exclude by forcing.
    pub fn on_each_candidate(&self) -> Result<Vec<Self>> {
        let force = |Choice { variant, candidate }| Self {
            forced_variant: Some(variant),
            forced_candidate: candidate,
            ..self.clone()
        };
        Ok(self.call().valid_choices()?.into_iter().map(force).collect())
    }

    /// The storage bindings, at this shape.
    pub fn tensors(&self) -> Result<Vec<Tensor>> {
        self.program.storage_bindings(&self.list_field_values())?.iter().map(Tensor::new).collect()
    }

    fn list_field_values(&self) -> Vec<(&str, f64)> {
        self.fields.iter().map(|field| (field.name.as_str(), field.value)).collect()
    }
}

/// The case in full.
impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)?;
        self.parameters.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))?;
        let mut non_default = self.fields.iter().filter(|field| !DEFAULT_FIELDS.contains(&(&field.name, field.value)));
        non_default.try_for_each(|field| write!(f, " {}={}", field.name, field.value))?;
        self.forced_variant.iter().try_for_each(|variant| write!(f, " variant={variant}"))?;
        self.forced_candidate.iter().try_for_each(|candidate| write!(f, " candidate={candidate}"))
    }
}

impl Field {
    fn new(field: &kernel_plan::Field, setting: Option<String>) -> Result<Self> {
        let name = field.name.clone();
        let value = match setting {
            Some(text) => text.parse().with_context(|| format!("`{name}={text}` is not a number"))?,
            None => {
                let default = DEFAULT_FIELDS.iter().find(|(known, _)| *known == name);
                let default = field.default.or(default.map(|&(_, value)| value));
                default.with_context(|| format!("the field `{name}` has no value; add `{name}=...`"))?
            }
        };
        Ok(Self { name, value, is_size: field.scalar != Scalar::F32 })
    }
}

type Cache<K, V> = LazyLock<Mutex<HashMap<K, Arc<OnceLock<Result<V, String>>>>>>;

/// Computes each key's value once, while other threads compute those of other keys.
fn get_or_compute<K: Eq + Hash, V: Clone>(
    cache: &Cache<K, V>,
    key: K,
    compute: impl FnOnce() -> Result<V>,
) -> Result<V> {
    let cell = cache.lock().expect("nothing panics under the lock").entry(key).or_default().clone();
    cell.get_or_init(|| compute().map_err(|error| format!("{error:#}"))).clone().map_err(|message| anyhow!(message))
}

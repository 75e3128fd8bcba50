//! An instance with inputs and the reference's outputs for them.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use reference::{Element, Format, Tensors, Tolerance};

use crate::{Instance, Tensor};

/// The bytes past the end of each tensor, which must neither change nor matter.
const GUARD_SIZE: usize = 4096;
/// What fills guards and outputs before each of two runs: NaN, then a large number, in f16 and f32 alike.
const POISONS: [u8; 2] = [0xff, 0x7b];

/// Gives an input's element from its index and the random value that it would have had.
type Pattern = Arc<dyn Fn(usize, f64) -> f64 + Send + Sync>;

type Reference = Arc<dyn Fn(&reference::Call) -> Tensors + Send + Sync>;

/// What a reference check sets besides the case.
#[derive(Clone)]
pub struct CheckOptions {
    pub(crate) patterns: HashMap<String, Pattern>,
    /// See [`Tolerance::floor`].
    pub(crate) floor: f64,
    /// Replaces the reference of the kernel's name.
    pub(crate) reference: Option<Reference>,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self { patterns: HashMap::new(), floor: 1e-3, reference: None }
    }
}

/// Seeded inputs, and the outputs that the reference computes from them.
pub struct ReferenceCheck {
    tensors: Vec<Tensor>,
    /// The bytes of each tensor, but for outputs whose old value must not matter.
    contents: HashMap<String, Vec<u8>>,
    expected: Tensors,
    tolerance_factor: f64,
    floor: f64,
}

impl ReferenceCheck {
    /// Makes the inputs and runs the reference.
    pub fn new(instance: &Instance, options: &CheckOptions) -> Result<Self> {
        let tensors = instance.tensors()?;
        let mut call = reference::Call::new(&instance.kernel);
        call.parameters.extend(instance.parameters.iter().cloned());
        for field in &instance.fields {
            let value = if field.is_size { field.value } else { f64::from(field.value as f32) };
            call.fields.insert(field.name.clone(), value);
        }
        for tensor in &tensors {
            let mut values = generate_random_values(instance, tensor)?;
            if let Some(pattern) = options.patterns.get(&tensor.name) {
                values.iter_mut().enumerate().for_each(|(index, value)| *value = pattern(index, *value));
            }
            call.tensors.insert(tensor.name.clone(), tensor.element.round(&values));
        }
        let dependent = if options.reference.is_some() { Tensors::new() } else { call.dependent_inputs() };
        for tensor in tensors.iter().filter(|tensor| !options.patterns.contains_key(&tensor.name)) {
            call.tensors
                .extend(dependent.get(&tensor.name).map(|new| (tensor.name.clone(), tensor.element.round(new))));
        }

        let expected = options.reference.as_ref().map_or_else(|| call.run(), |reference| reference(&call));
        let mut written: Vec<_> = tensors.iter().filter(|tensor| tensor.writable).map(|tensor| &tensor.name).collect();
        written.sort();
        let expected_names: Vec<_> = expected.keys().collect();
        ensure!(written == expected_names, "the kernel writes {written:?}, and the reference {expected_names:?}");
        let inputs = tensors.iter().filter(|tensor| !tensor.writable || call.has_read(&tensor.name));
        let contents = inputs.map(|tensor| (tensor.name.clone(), tensor.element.encode(&call.tensors[&tensor.name])));
        let tolerance_factor = if options.reference.is_some() { 1.0 } else { call.get_tolerance_factor() };
        Ok(Self { contents: contents.collect(), tensors, expected, tolerance_factor, floor: options.floor })
    }

    /// The bytes of a tensor that the kernel reads.
    pub fn contents(&self, name: &str) -> Option<&[u8]> {
        self.contents.get(name).map(Vec::as_slice)
    }

    /// Runs the instance, or another variant of it, twice, and returns the largest relative error of any output.
    ///
    /// # Errors
    /// If an output is wrong or differs between the runs, or memory past its end has changed.
    pub fn check(&self, instance: &Instance) -> Result<f64> {
        let choice = instance.call().choice()?;
        let [first, second] = POISONS.map(|poison| self.run(instance, poison));
        ensure!(instance.call().choice()? == choice, "`{choice}` failed to compile, and the runtime fell back from it");
        let mut max_error = 0.0;
        for ((tensor, first), (_, second)) in first?.into_iter().zip(second?) {
            let name = &tensor.name;
            max_error = self.compare_output(instance, tensor, &first)?.max(max_error);
            ensure!(first == second, "`{name}` differs between two runs, or depends on what it or a guard held");
        }
        Ok(max_error)
    }

    /// The relative error of an output's bytes.
    ///
    /// # Errors
    /// If that is too large.
    pub fn compare_output(
        &self,
        instance: &Instance,
        Tensor { name, element, .. }: &Tensor,
        bytes: &[u8],
    ) -> Result<f64> {
        let in_f16 = instance.parameter("dtype") == Some("f16") || *element == Element::F16;
        let relative = self.tolerance_factor * if in_f16 { 1e-3 } else { 1e-5 };
        let tolerance = Tolerance { relative, floor: self.floor };
        let result = tolerance.check(&element.decode(bytes), &self.expected[name], *element);
        result.map_err(|mismatch| anyhow!("`{name}` {mismatch}"))
    }

    /// The bytes of each output.
    fn run(&self, instance: &Instance, poison: u8) -> Result<Vec<(&Tensor, Vec<u8>)>> {
        let guard = [poison; GUARD_SIZE];
        let upload = |tensor: &Tensor| {
            let poisoned = vec![poison; tensor.size()];
            instance.program.gpu().upload(&[self.contents(&tensor.name).unwrap_or(&poisoned), &guard].concat())
        };
        let mut buffers = self.tensors.iter().map(upload).collect::<Result<Vec<_>, _>>()?;

        // The guard is bound too where that is allowed, or bounds checks would hide a stray access.
        let bound_range = |tensor: &Tensor| ..tensor.size() + if tensor.exact { 0 } else { GUARD_SIZE };
        let slices =
            self.tensors.iter().zip(&mut buffers).map(|(tensor, buffer)| buffer.slice_mut(bound_range(tensor)));
        let mut slices = slices.collect::<Result<Vec<_>, _>>()?;
        instance.call().buffers(&mut slices).run()?;

        let outputs = self.tensors.iter().zip(&buffers).filter(|(tensor, _)| tensor.writable);
        let read = outputs.map(|(tensor, buffer)| {
            let mut bytes = buffer.read()?;
            ensure!(bytes.split_off(tensor.size()) == guard, "memory past the end of `{}` was written", tensor.name);
            Ok((tensor, bytes))
        });
        read.collect()
    }
}

/// Values that depend only on the tensor's name and length.
fn generate_random_values(instance: &Instance, tensor: &Tensor) -> Result<Vec<f64>> {
    let seed = tensor.name.bytes().fold(0_u64, |seed, byte| seed.rotate_left(8) ^ u64::from(byte));
    if tensor.element != Element::U8 {
        return Ok(reference::random(seed, tensor.len));
    }
    let format = instance.parameter("weight_dtype").and_then(Format::named);
    let format =
        format.with_context(|| format!("`{}` holds bytes, and `weight_dtype` is not a format", tensor.name))?;
    Ok(Element::U8.decode(&format.random_blocks(seed, tensor.len / format.block_size)))
}

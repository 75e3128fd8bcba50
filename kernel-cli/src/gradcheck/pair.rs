//! A forward and a backward kernel with their tensors, which are matched by name.

use anyhow::{Context, Result, bail, ensure};
use kernel_plan::{Storage, unravel_index};
use kernel_runtime::{Buffer, StorageBinding};

use super::floats::FloatType;
use crate::inputs::Inputs;
use crate::launch::{ForcedChoice, Lengths, LoadedKernel};
use crate::tensors::{compute_tensor_shape, dtype};

pub struct KernelPair<'a> {
    forward: Side<'a>,
    backward: Side<'a>,
    outputs: Vec<Output>,
}

/// A kernel and its storage bindings.
struct Side<'a> {
    kernel: &'a LoadedKernel,
    tensors: Vec<Tensor<'a>>,
    buffers: Vec<Buffer<u8>>,
}

struct Tensor<'a> {
    binding: StorageBinding<'a>,
    /// Its contents before a call.
    bytes: Vec<u8>,
    /// Whether those come from the input file.
    is_given: bool,
}

/// An output of the forward kernel whose gradient the backward one reads.
struct Output {
    /// An index into the forward kernel's tensors.
    index: usize,
    float_type: FloatType,
    /// Its values for the unperturbed inputs.
    values: Vec<f64>,
    gradient: Vec<f64>,
}

/// What the backward kernel computed for one input.
pub struct Gradient {
    pub name: String,
    pub values: Vec<f64>,
    pub shape: Vec<usize>,
    /// An index into the forward kernel's tensors.
    pub input_index: usize,
    pub input_values: Vec<f64>,
    /// The machine epsilon of the coarsest type among the input, the outputs and the gradient.
    pub epsilon: f64,
}

/// The effect of perturbing one input element on the loss, which is the sum of each output times its gradient.
pub struct Perturbation {
    /// The element's change, after rounding to its type.
    pub step: f64,
    pub loss_change: f64,
    /// The scale of the error in `loss_change` from rounding the outputs that changed.
    pub rounding_error: f64,
}

impl<'a> KernelPair<'a> {
    /// Creates the tensors, and runs the forward kernel.
    pub fn new(kernels: &'a [LoadedKernel; 2], inputs: Option<&[Inputs<'_>; 2]>, lengths: &Lengths) -> Result<Self> {
        let mut bindings = kernels[0].list_storage_bindings()?;
        let forward_count = bindings.len();
        bindings.extend(kernels[1].list_storage_bindings()?);
        let mut given = Vec::new();
        for (index, binding) in bindings.iter_mut().enumerate() {
            let bytes =
                inputs.map(|inputs| inputs[usize::from(index >= forward_count)].get_bytes(binding)).transpose()?;
            given.push(bytes.flatten().map(Vec::from));
        }
        let bindings = complete_shapes(bindings, &given, lengths)?;
        // One call seeds each buffer differently, so that no gradient equals an input.
        let mut buffers = kernels[0].program.gpu().create_random_buffers(&bindings)?;
        let mut tensors = Vec::new();
        for ((binding, buffer), given) in bindings.into_iter().zip(&buffers).zip(given) {
            let is_given = given.is_some() && is_read(binding.storage);
            let bytes = match given {
                Some(bytes) if is_given => bytes[..buffer.len()].to_vec(),
                _ if is_read(binding.storage) => buffer.read()?,
                _ => vec![0; buffer.len()],
            };
            tensors.push(Tensor { binding, bytes, is_given });
        }
        let backward = Side {
            kernel: &kernels[1],
            tensors: tensors.split_off(forward_count),
            buffers: buffers.split_off(forward_count),
        };
        let mut forward = Side { kernel: &kernels[0], tensors, buffers };
        forward.upload(|_| true)?;
        forward.run()?;
        Ok(Self { forward, backward, outputs: Vec::new() })
    }

    /// Runs the backward kernel on what the forward one left, and returns the gradients of that one's inputs.
    pub fn run_backward(&mut self, aliases: &[(String, String)], forced: &ForcedChoice) -> Result<Vec<Gradient>> {
        for (name, _) in aliases {
            ensure!(self.backward.find_tensor(name).is_some(), "`--alias`: the backward kernel has no tensor `{name}`");
        }
        let resolve_alias = |name| aliases.iter().rfind(|(it, _)| it == name).map_or(name, |(_, other)| other.as_str());
        for index in 0..self.backward.tensors.len() {
            self.connect_tensor(index, resolve_alias(self.backward.tensors[index].binding.name))?;
        }
        let Self { forward, backward, outputs } = self;
        ensure!(
            !outputs.is_empty(),
            "`{}` reads the gradient of no output of `{}`; expected one of: {}",
            backward.get_name(),
            forward.get_name(),
            forward.list_gradient_names(|storage| storage.writable)
        );
        backward.upload(|_| true)?;
        forced.apply(backward.kernel.create_synthetic_call()).buffers(&mut backward.buffers).run()?;

        let mut gradients = Vec::new();
        for (Tensor { binding, .. }, buffer) in backward.tensors.iter().zip(&backward.buffers) {
            // An in-place tensor may be one gradient before the call, and another after it.
            let find_input =
                |name| forward.find_primal(name).filter(|&it| is_read(forward.tensors[it].binding.storage));
            let input_index = find_input(resolve_alias(binding.name)).or_else(|| find_input(binding.name));
            let Some(input_index) = input_index.filter(|_| binding.storage.writable) else { continue };
            let input = &forward.tensors[input_index];
            let [input_type, gradient_type] = match_float_types(&input.binding, binding)?;
            let types = outputs.iter().map(|output| output.float_type).chain([input_type, gradient_type]);
            gradients.push(Gradient {
                name: binding.name.to_owned(),
                values: gradient_type.decode(&buffer.read()?),
                shape: compute_tensor_shape(binding).unwrap_or_default(),
                input_index,
                input_values: input_type.decode(&input.bytes),
                epsilon: types.map(FloatType::get_epsilon).fold(0.0, f64::max),
            });
        }
        ensure!(
            !gradients.is_empty(),
            "`{}` writes the gradient of no input of `{}`; expected one of: {}",
            backward.get_name(),
            forward.get_name(),
            forward.list_gradient_names(is_read)
        );
        Ok(gradients)
    }

    /// Runs the forward kernel with `step` added to one element of a gradient's input.
    pub fn perturb_input(&mut self, gradient: &Gradient, element: usize, step: f64) -> Result<Perturbation> {
        let (forward, original) = (&mut self.forward, gradient.input_values[element]);
        let Tensor { binding, bytes, .. } = &forward.tensors[gradient.input_index];
        let float_type = FloatType::from_scalar(binding.storage.scalar).expect("only floats have gradients");
        let (value, mut bytes) = (float_type.encode(original + step), bytes.clone());
        bytes[element * value.len()..][..value.len()].copy_from_slice(&value);
        forward.upload(|storage| storage.in_place)?;
        forward.buffers[gradient.input_index].write(&bytes)?;
        forward.run()?;

        let (mut loss_change, mut variance) = (0.0, 0.0);
        for Output { index, float_type, values, gradient } in &self.outputs {
            let perturbed = float_type.decode(&forward.buffers[*index].read()?);
            // An output that has not changed contributes exactly nothing, however large the loss is.
            for ((new, old), weight) in perturbed.iter().zip(values).zip(gradient).filter(|((new, old), _)| new != old)
            {
                loss_change += weight * (new - old);
                variance += (weight * old * float_type.get_epsilon()).powi(2);
            }
        }
        forward.buffers[gradient.input_index].write(&forward.tensors[gradient.input_index].bytes)?;
        Ok(Perturbation { step: float_type.decode(&value)[0] - original, loss_change, rounding_error: variance.sqrt() })
    }

    /// Describes each input that has no gradient, and each output of the backward kernel that is none.
    pub fn list_unchecked(&self, gradients: &[Gradient]) -> Vec<String> {
        let inputs =
            self.forward.tensors.iter().map(|tensor| &tensor.binding).enumerate().filter(|(index, binding)| {
                is_differentiable(binding, is_read) && gradients.iter().all(|gradient| gradient.input_index != *index)
            });
        let outputs = self.backward.tensors.iter().map(|tensor| &tensor.binding).filter(|binding| {
            binding.storage.writable && gradients.iter().all(|gradient| gradient.name != binding.name)
        });
        let inputs = inputs.map(|(_, StorageBinding { name, .. })| format!("`{name}`, since nothing writes `d{name}`"));
        inputs.chain(outputs.map(|it| format!("`{}`, which is the gradient of no input", it.name))).collect()
    }

    /// Sets the initial contents of one of the backward kernel's tensors, which the convention calls `name`.
    fn connect_tensor(&mut self, index: usize, name: &str) -> Result<()> {
        let (forward, backward_name) = (&self.forward, self.backward.get_name());
        let Tensor { binding, bytes, is_given } = &mut self.backward.tensors[index];
        if !is_read(binding.storage) {
            return Ok(());
        }
        if let Some(index) = forward.find_tensor(name) {
            let saved = &forward.tensors[index].binding;
            ensure!(
                (saved.storage.scalar, saved.size()) == (binding.storage.scalar, binding.size()),
                "`{name}` is {} in the forward kernel, and {} in the backward one",
                describe_type(saved),
                describe_type(binding)
            );
            *bytes = forward.buffers[index].read()?;
        } else if let Some(index) = forward.find_primal(name).filter(|&it| forward.tensors[it].binding.storage.writable)
        {
            let output = &forward.tensors[index].binding;
            let [float_type, gradient_type] = match_float_types(output, binding)?;
            let values = float_type.decode(&forward.buffers[index].read()?);
            if let Some(position) = values.iter().position(|value| !value.is_finite()) {
                let coordinates = unravel_index(position, &compute_tensor_shape(output).unwrap_or_default());
                let (name, value) = (output.name, values[position]);
                bail!("the forward kernel's `{name}{coordinates:?}` is {value}; give `--input` tensors in its domain");
            }
            self.outputs.push(Output { index, float_type, values, gradient: gradient_type.decode(bytes) });
        } else if binding.storage.writable && forward.find_primal(name).is_some() {
            // The kernel accumulates into this gradient.
            bytes.fill(0);
        } else {
            ensure!(
                *is_given,
                "`{backward_name}` reads `{name}`, which is neither a tensor of `{}` nor the gradient of one of its \
                 outputs; give it with `--input`, or its other name with `--alias`",
                forward.get_name()
            );
        }
        Ok(())
    }
}

impl<'a> Side<'a> {
    fn get_name(&self) -> &'a str {
        &self.kernel.program.entry().name
    }

    fn find_tensor(&self, name: &str) -> Option<usize> {
        self.tensors.iter().position(|tensor| tensor.binding.name == name)
    }

    /// The index of `NAME`, given `dNAME`.
    fn find_primal(&self, gradient_name: &str) -> Option<usize> {
        self.find_tensor(gradient_name.strip_prefix('d')?)
    }

    fn list_gradient_names(&self, has_role: fn(&Storage) -> bool) -> String {
        let bindings = self.tensors.iter().map(|tensor| &tensor.binding).filter(|it| is_differentiable(it, has_role));
        Vec::from_iter(bindings.map(|binding| format!("d{}", binding.name))).join(", ")
    }

    /// Resets the selected buffers to their tensors' contents.
    fn upload(&mut self, is_selected: impl Fn(&Storage) -> bool) -> Result<()> {
        let mut selected = self.tensors.iter().zip(&mut self.buffers).filter(|(it, _)| is_selected(it.binding.storage));
        Ok(selected.try_for_each(|(tensor, buffer)| buffer.write(&tensor.bytes))?)
    }

    fn run(&mut self) -> Result<()> {
        Ok(self.kernel.create_synthetic_call().buffers(&mut self.buffers).run()?)
    }
}

fn is_read(storage: &Storage) -> bool {
    !storage.writable || storage.in_place
}

fn is_differentiable(binding: &StorageBinding<'_>, has_role: fn(&Storage) -> bool) -> bool {
    has_role(binding.storage) && FloatType::from_scalar(binding.storage.scalar).is_some()
}

/// Sizes each binding that declares no shape: by its tensor in the input, by `--len`, or else as its primal.
fn complete_shapes<'a>(
    bindings: Vec<StorageBinding<'a>>,
    given: &[Option<Vec<u8>>],
    explicit: &Lengths,
) -> Result<Vec<StorageBinding<'a>>> {
    let mut lengths = explicit.lengths.clone();
    for (binding, bytes) in bindings.iter().zip(given).filter(|(binding, _)| binding.shape.is_none()) {
        let find_length = |name: &str| {
            let declared =
                || bindings.iter().filter(|other| other.name == name).find_map(StorageBinding::element_count);
            lengths.iter().rfind(|(known, _)| known == name).map(|&(_, length)| length).or_else(declared)
        };
        let length = bytes.as_ref().map(|bytes| binding.count_elements_in(bytes.len()));
        let length =
            length.or_else(|| find_length(binding.name)).or_else(|| find_length(binding.name.strip_prefix('d')?));
        lengths.extend(length.map(|length| (binding.name.to_owned(), length)));
    }
    Lengths { lengths }.complete_shapes(bindings)
}

/// The types of a tensor and of its gradient, which must have as many floats.
fn match_float_types(primal: &StorageBinding<'_>, gradient: &StorageBinding<'_>) -> Result<[FloatType; 2]> {
    let get_layout = |it: &StorageBinding<'_>| {
        Some((FloatType::from_scalar(it.storage.scalar)?, compute_tensor_shape(it)?.iter().product::<usize>()))
    };
    let layouts = get_layout(primal).zip(get_layout(gradient)).filter(|((_, a), (_, b))| a == b);
    layouts.map(|((primal, _), (gradient, _))| [primal, gradient]).with_context(|| {
        let [primal, gradient] = [primal, gradient].map(|it| format!("`{}` is {}", it.name, describe_type(it)));
        format!("{primal} and {gradient}; expected as many floats in both")
    })
}

fn describe_type(binding: &StorageBinding<'_>) -> String {
    format!("{} {:?}", dtype(binding.storage.scalar), compute_tensor_shape(binding).unwrap_or_default())
}

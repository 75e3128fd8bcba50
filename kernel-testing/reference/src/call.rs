//! One call of a kernel, by name.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::activation::Activation;
use crate::{Format, kernels};

/// Row-major tensors by name. A quantized one holds a number for each of its bytes.
pub type Tensors = BTreeMap<String, Vec<f64>>;

/// What a kernel is given. The methods panic where something that the kernel needs is missing.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The built-in's name.
    pub kernel: String,
    /// The parameters that are not left to their defaults.
    pub parameters: BTreeMap<String, String>,
    /// The uniform's fields.
    pub fields: BTreeMap<String, f64>,
    /// The inputs, and what the outputs hold before the call.
    pub tensors: Tensors,
    read: RefCell<BTreeSet<String>>,
}

impl Call {
    /// A call with nothing set.
    pub fn new(kernel: &str) -> Self {
        Self { kernel: kernel.to_owned(), ..Self::default() }
    }

    /// Everything that the kernel writes.
    pub fn run(&self) -> Tensors {
        self.read.take();
        (kernels::find(&self.kernel).run)(self)
    }

    /// Whether the last [`run`](Self::run) depended on a tensor, as it does on an output that it adds to.
    pub fn has_read(&self, name: &str) -> bool {
        self.read.borrow().contains(name)
    }

    /// Values for the inputs that cannot be arbitrary, such as saved statistics, which suit the other inputs.
    pub fn dependent_inputs(&self) -> Tensors {
        (kernels::find(&self.kernel).dependent_inputs)(self)
    }

    /// The kernel's error bound, as a multiple of the usual one for its storage type.
    pub fn get_tolerance_factor(&self) -> f64 {
        kernels::find(&self.kernel).tolerance_factor
    }

    pub(crate) fn parameter<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.parameters.get(name).map_or(default, String::as_str)
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> bool {
        self.parameters.get(name).map_or(default, |value| value == "true")
    }

    pub(crate) fn activation(&self, default: &str) -> Activation {
        Activation::named(self.parameter("activation", default))
    }

    pub(crate) fn field(&self, name: &str) -> f64 {
        *self.fields.get(name).unwrap_or_else(|| panic!("{} needs the field `{name}`", self.kernel))
    }

    pub(crate) fn sizes<const N: usize>(&self, names: [&str; N]) -> [usize; N] {
        names.map(|name| self.field(name) as usize)
    }

    pub(crate) fn tensor(&self, name: &str) -> &[f64] {
        self.read.borrow_mut().insert(name.to_owned());
        self.tensors.get(name).unwrap_or_else(|| panic!("{} needs the tensor `{name}`", self.kernel))
    }

    /// A tensor of the type `weight_dtype`, decoded if that is a quantized format.
    pub(crate) fn weights(&self, name: &str) -> Vec<f64> {
        let stored = self.tensor(name);
        match Format::named(self.parameter("weight_dtype", "")) {
            Some(format) => format.decode(&stored.iter().map(|&byte| byte as u8).collect::<Vec<_>>()),
            None => stored.to_vec(),
        }
    }

    /// The name of an output, which is that of its input with `in_place`.
    pub(crate) fn output<'a>(&self, name: &'a str, input: &'a str) -> &'a str {
        if self.flag("in_place", false) { input } else { name }
    }

    /// An output that `accumulate` adds to and that is otherwise overwritten.
    pub(crate) fn accumulated(&self, name: &str, mut values: Vec<f64>) -> (String, Vec<f64>) {
        if self.flag("accumulate", false) {
            values.iter_mut().zip(self.tensor(name)).for_each(|(value, before)| *value += before);
        }
        (name.to_owned(), values)
    }
}

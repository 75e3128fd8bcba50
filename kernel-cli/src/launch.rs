//! What the commands that use a GPU share: loading a kernel on it, and the options that describe a call.

use anyhow::{Context, Result, bail, ensure};
use kernel_compiler::{Argument, Target, Template};
use kernel_plan::{BindingKind, Entry, Field, Plan, Scalar};
use kernel_runtime::{Call, Gpu, GpuBuilder, Grid, Program, StorageBinding};

use crate::source::{Source, pair};

/// The field for a target that a loss skips. PyTorch's is -100, which a `u32` holds in two's complement.
const IGNORE_INDEX: &str = "ignore_index";

/// A uniform's field or an override constant, and its value.
pub type Setting = (String, f64);

#[derive(clap::Args)]
pub struct Launch {
    #[command(flatten)]
    pub source: Source,
    /// The entry point, where the file has several
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    #[command(flatten)]
    pub options: LaunchOptions,
}

#[derive(clap::Args)]
pub struct LaunchOptions {
    /// The invocations of a shader that declares no grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    invocations: Option<[u32; 3]>,
    /// The workgroups of a shader that declares no grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent, conflicts_with = "invocations")]
    workgroups: Option<[u32; 3]>,
    /// Allow cooperative matrices in your own shader, whose tiles are then not bounds-checked
    #[arg(long)]
    unsafe_matrices: bool,
}

#[derive(clap::Args)]
pub struct Settings {
    /// A uniform's field or an override constant, such as rows=1024
    #[arg(long = "set", value_name = "name=value", value_parser = parse_setting)]
    pub settings: Vec<Setting>,
}

#[derive(clap::Args)]
pub struct ForcedChoice {
    /// Run this variant in place of the default or tuned one
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// Run this candidate in place of the default or tuned one
    #[arg(long, value_name = "NAME")]
    candidate: Option<String>,
}

#[derive(clap::Args)]
pub struct Lengths {
    /// The number of elements in a buffer that declares no shape
    #[arg(long = "len", value_name = "name=count", value_parser = pair::<usize>)]
    pub lengths: Vec<(String, usize)>,
}

/// One entry of a plan, which needs no GPU yet.
pub struct CompiledKernel {
    plan: Plan,
    entry_index: usize,
    is_trusted: bool,
}

/// A kernel on the GPU, with the values that the command gives it.
pub struct LoadedKernel {
    pub program: Program,
    /// A later value of a field replaces an earlier one.
    pub fields: Vec<Setting>,
    /// The uniforms that are given whole. `fields` replace parts of them.
    pub uniforms: Vec<(String, Vec<u8>)>,
    grid: Option<Grid<'static>>,
}

impl Launch {
    pub fn compile(&self, template: &Template, arguments: &[Argument<'_>]) -> Result<CompiledKernel> {
        let kernel = CompiledKernel::new(template, arguments, self.entry.as_deref(), "--entry")?;
        self.options.check_grid(&[&kernel])?;
        Ok(kernel)
    }

    pub fn load(&self, builder: GpuBuilder, settings: &[Setting]) -> Result<LoadedKernel> {
        let kernel = self.compile(&self.source.load()?, &self.source.arguments())?;
        kernel.load(&builder.build()?, settings, &self.options)
    }
}

impl LaunchOptions {
    /// Checks that there is a grid if, and only if, one of the kernels takes it.
    pub fn check_grid(&self, kernels: &[&CompiledKernel]) -> Result<()> {
        let mut entries = kernels.iter().map(|kernel| kernel.get_entry());
        match (entries.find(|entry| entry.takes_grid()), self.get_grid()) {
            (Some(entry), None) => bail!("`{}` declares no grid; give `--invocations` or `--workgroups`", entry.name),
            (None, Some(_)) => {
                let name = &kernels[0].get_entry().name;
                bail!("`{name}` declares its grid; leave out `--invocations` and `--workgroups`")
            }
            _ => Ok(()),
        }
    }

    fn get_grid(&self) -> Option<Grid<'static>> {
        self.invocations.map(Grid::Invocations).or(self.workgroups.map(Grid::Workgroups))
    }
}

impl CompiledKernel {
    /// `entry_option` is the option that gives `entry`, for the error.
    pub fn new(
        template: &Template,
        arguments: &[Argument<'_>],
        entry: Option<&str>,
        entry_option: &str,
    ) -> Result<Self> {
        let plan = template.compile(arguments)?.plan(Target::Native)?;
        let names: Vec<_> = plan.entries.iter().map(|entry| entry.name.as_str()).collect();
        let entry_index = match entry {
            Some(entry) => names.iter().position(|name| *name == entry),
            None => (names.len() == 1).then_some(0),
        };
        let entry_index = entry_index.with_context(|| {
            format!("choose an entry point of `{}` with `{entry_option}`: {}", plan.name, names.join(", "))
        })?;
        Ok(Self { plan, entry_index, is_trusted: template.is_trusted() })
    }

    pub fn get_entry(&self) -> &Entry {
        &self.plan.entries[self.entry_index]
    }

    /// Whether it has a field or an override of this name.
    pub fn has_setting(&self, name: &str) -> bool {
        self.has_override(name) || self.get_entry().fields().any(|(_, field)| field.name == name)
    }

    pub fn load(&self, gpu: &Gpu, settings: &[Setting], options: &LaunchOptions) -> Result<LoadedKernel> {
        let (plan, entry) = (&self.plan, self.get_entry());
        let (overrides, mut fields): (Vec<_>, Vec<_>) =
            settings.iter().cloned().partition(|(name, _)| self.has_override(name));
        if entry.fields().any(|(_, field)| field.name == IGNORE_INDEX && field.scalar == Scalar::U32) {
            let is_negative = |value: f64| (i32::MIN.into()..0.0).contains(&value);
            let negative = fields.iter_mut().filter(|(name, value)| name == IGNORE_INDEX && is_negative(*value));
            negative.for_each(|(_, value)| *value += 2_f64.powi(32));
        }
        let overrides = borrow_names(&overrides);
        let program = if self.is_trusted {
            // SAFETY: the plan is that of an unmodified built-in or of a formula.
            unsafe { Program::trusted(gpu, plan, &entry.name, &overrides) }
        } else if options.unsafe_matrices {
            // SAFETY: by this flag the shader's author vouches for its tiles.
            unsafe { Program::with_matrices(gpu, plan, &entry.name, &overrides) }
        } else {
            Program::new(gpu, plan, &entry.name, &overrides)
        };
        let grid = options.get_grid().filter(|_| entry.takes_grid());
        Ok(LoadedKernel { program: program?, fields, uniforms: Vec::new(), grid })
    }

    fn has_override(&self, name: &str) -> bool {
        self.get_entry().overrides.iter().any(|declared| declared.name == name)
    }
}

impl LoadedKernel {
    pub fn list_storage_bindings(&self) -> Result<Vec<StorageBinding<'_>>> {
        for binding in &self.program.entry().bindings {
            ensure!(
                matches!(binding.kind, BindingKind::Storage(_) | BindingKind::Uniform(_) | BindingKind::Immediate(_)),
                "`{}` is a texture or a sampler, which only a Rust program can bind",
                binding.name
            );
        }
        Ok(self.program.storage_bindings(&borrow_names(&self.fields))?)
    }

    pub fn list_declared_fields(&self) -> impl Iterator<Item = &Field> {
        self.program.entry().fields().map(|(_, field)| field)
    }

    /// The value that has been set for a field.
    pub fn get_setting(&self, name: &str) -> Option<f64> {
        self.fields.iter().rfind(|(known, _)| known == name).map(|&(_, value)| value)
    }

    /// The value that a field has in a call: the one that is set, or else its default.
    pub fn get_value(&self, name: &str) -> Option<f64> {
        self.get_setting(name).or_else(|| self.list_declared_fields().find(|field| field.name == name)?.default)
    }

    /// The negative index that stands for the value of the field `ignore_index`.
    pub fn get_negative_ignore_index(&self) -> Option<i32> {
        self.get_value(IGNORE_INDEX).map(|value| (value as u32).cast_signed()).filter(|index| index.is_negative())
    }

    /// The fields that shapes or requirements use, and that have no value.
    pub fn list_missing_sizes(&self) -> Vec<String> {
        let is_size = |name: &str| self.program.entry().shape_expressions().any(|it| it.uses_name(name));
        let names = self.list_declared_fields().map(|field| &field.name);
        names.filter(|name| self.get_value(name).is_none() && is_size(name)).cloned().collect()
    }

    /// A call without its buffers.
    pub fn create_call(&self) -> Call<'_> {
        self.apply_values(self.program.call())
    }

    /// As [`create_call`](Self::create_call), where a float field that is not set and has no default is 1.
    pub fn create_synthetic_call(&self) -> Call<'_> {
        let floats = self.list_declared_fields().filter(|it| is_float(Some(it.scalar)) && it.default.is_none());
        self.apply_values(floats.fold(self.program.call(), |call, field| call.field(&field.name, 1.0)))
    }

    fn apply_values<'a>(&self, call: Call<'a>) -> Call<'a> {
        let call = self.uniforms.iter().fold(call, |call, (name, bytes)| call.uniform_bytes(name, bytes));
        self.grid.into_iter().fold(call.fields(&borrow_names(&self.fields)), Call::grid)
    }
}

impl ForcedChoice {
    pub fn apply<'a>(&self, call: Call<'a>) -> Call<'a> {
        let call = self.variant.iter().fold(call, |call, name| call.force_variant(name));
        self.candidate.iter().fold(call, |call, name| call.force_candidate(name))
    }
}

impl Lengths {
    /// Gives each binding that declares no shape the length from its `--len`.
    pub fn complete_shapes<'a>(&self, mut bindings: Vec<StorageBinding<'a>>) -> Result<Vec<StorageBinding<'a>>> {
        for (name, _) in &self.lengths {
            let is_unshaped = bindings.iter().any(|binding| binding.name == name && binding.shape.is_none());
            ensure!(is_unshaped, "`--len` is for a buffer that declares no shape, and `{name}` is not one");
        }
        for StorageBinding { name, shape, .. } in bindings.iter_mut().filter(|binding| binding.shape.is_none()) {
            let length = self.lengths.iter().rfind(|(known, _)| known == name).map(|&(_, length)| length);
            *shape =
                Some(vec![length.with_context(|| format!("`{name}` declares no shape; give `--len {name}=COUNT`"))?]);
        }
        Ok(bindings)
    }
}

pub fn is_float(scalar: Option<Scalar>) -> bool {
    matches!(scalar, Some(Scalar::F16 | Scalar::F32 | Scalar::F64))
}

/// The settings as the runtime takes them.
fn borrow_names(settings: &[Setting]) -> Vec<(&str, f64)> {
    settings.iter().map(|(name, value)| (name.as_str(), *value)).collect()
}

/// Parses a number, or a boolean as 0 or 1.
pub fn parse_number(text: &str) -> Result<f64, String> {
    let boolean = text.parse().map(|value: bool| f64::from(u8::from(value)));
    boolean.or_else(|_| text.parse()).map_err(|cause| format!("`{text}`: {cause}"))
}

fn parse_setting(text: &str) -> Result<Setting, String> {
    let (name, value) = pair::<String>(text)?;
    Ok((name, parse_number(&value)?))
}

fn parse_extent(text: &str) -> Result<[u32; 3], String> {
    let mut extent = [1; 3];
    for (axis, size) in text.split(',').enumerate() {
        *extent.get_mut(axis).ok_or("a grid has at most three axes")? =
            size.parse().map_err(|cause| format!("`{size}`: {cause}"))?;
    }
    Ok(extent)
}

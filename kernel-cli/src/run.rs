//! `kernelc run`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use kernel_plan::BindingKind;
use kernel_runtime::{Buffer, Gpu, StorageBinding};
use safetensors::tensor::TensorView;

use crate::files;
use crate::inputs::Inputs;
use crate::launch::{ForcedChoice, Launch, LoadedKernel, Settings};
use crate::tensors::{TensorFile, compute_tensor_shape, dtype};

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    forced: ForcedChoice,
    /// The tensors to read, named as their bindings; an output that is among them starts from that value
    #[arg(long, value_name = "IN.safetensors")]
    input: PathBuf,
    /// Where to save the tensors that the kernel writes
    #[arg(long, value_name = "OUT.safetensors")]
    output: PathBuf,
    /// Fail on an out-of-bounds access, or on an element of an output that is not written
    #[arg(long)]
    sanitize: bool,
}

impl Run {
    pub fn execute(&self) -> Result<()> {
        let file = TensorFile::read(&self.input)?;
        let tensors = file.parse()?;
        let mut kernel = self.load_kernel()?;
        let inputs = Inputs::new(&tensors, &mut kernel);
        let bindings = list_bindings(&kernel, &inputs)?;
        let buffers = bindings.iter().map(|binding| upload(kernel.program.gpu(), binding, &inputs));
        let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
        self.forced.apply(kernel.create_call()).buffers(&mut buffers).run()?;

        let outputs = bindings.iter().zip(&buffers).filter(|(binding, _)| binding.storage.writable);
        let outputs = outputs.map(|(binding, buffer)| Ok((binding, buffer.read()?))).collect::<Result<Vec<_>>>()?;
        let views = outputs.iter().map(|(binding, bytes)| {
            let input_shape = tensors.tensor(binding.name).map(|tensor| tensor.shape().to_vec());
            let shape = input_shape.ok().or_else(|| compute_tensor_shape(binding)).unwrap_or_default();
            Ok((binding.name, TensorView::new(dtype(binding.storage.scalar), shape, bytes)?))
        });
        files::replace(&self.output, &safetensors::serialize(views.collect::<Result<Vec<_>>>()?, None)?)
    }

    fn load_kernel(&self) -> Result<LoadedKernel> {
        let (template, mut arguments) = (self.launch.source.load()?, self.launch.source.arguments());
        if self.sanitize {
            let is_shadowed = template.parameters().any(|(name, _)| name == "sanitize");
            ensure!(
                !is_shadowed,
                "`{}` has a parameter `sanitize` of its own; rename it to use `--sanitize`",
                template.name()
            );
            arguments.retain(|(name, _)| *name != "sanitize");
            arguments.push(("sanitize", "true"));
        }
        self.launch.compile(&template, &arguments)?.load(&Gpu::new()?, &self.settings.settings, &self.launch.options)
    }
}

fn list_bindings<'a>(kernel: &'a LoadedKernel, inputs: &Inputs<'_>) -> Result<Vec<StorageBinding<'a>>> {
    let bindings = kernel.list_storage_bindings().map_err(|error| inputs.add_inferred_sizes(error));
    if kernel.list_missing_sizes().is_empty() {
        return bindings;
    }
    // A missing tensor may be why a size is missing.
    for binding in &kernel.program.entry().bindings {
        if let BindingKind::Storage(storage) = &binding.kind {
            inputs.ensure_present(&binding.name, storage)?;
        }
    }
    bindings.context("the tensors' shapes do not determine every size, so give `--set name=value`")
}

fn upload(gpu: &Gpu, binding: &StorageBinding<'_>, inputs: &Inputs<'_>) -> Result<Buffer<u8>> {
    inputs.ensure_present(binding.name, binding.storage)?;
    let buffer = match inputs.get_bytes(binding)? {
        Some(bytes) => gpu.upload(&bytes),
        None => gpu.zeros(binding.size().unwrap_or(0)),
    };
    buffer.with_context(|| format!("cannot upload `{}`", binding.name))
}

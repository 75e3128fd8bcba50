//! `kernelc gradcheck`.

mod compare;
mod floats;
mod pair;
mod sizes;

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use kernel_compiler::{Argument, Template};
use kernel_runtime::Gpu;

use self::compare::{CompareOptions, compare_gradient};
use self::pair::KernelPair;
use crate::inputs::Inputs;
use crate::launch::{CompiledKernel, ForcedChoice, LaunchOptions, Lengths, LoadedKernel, Settings};
use crate::source::pair;
use crate::tensors::TensorFile;

#[derive(clap::Args)]
pub struct Gradcheck {
    /// The forward kernel: a built-in's name, or the path of a template or a WGSL file
    forward: PathBuf,
    /// The backward kernel. It reads dNAME of the forward kernel's outputs, and writes dNAME of its inputs
    backward: PathBuf,
    /// Parameters, each for the kernels that have it, such as activation=silu
    #[arg(value_name = "k=v", value_parser = pair::<String>)]
    parameters: Vec<(String, String)>,
    /// A parameter of the forward kernel alone
    #[arg(long = "forward", value_name = "k=v", value_parser = pair::<String>)]
    forward_parameters: Vec<(String, String)>,
    /// A parameter of the backward kernel alone
    #[arg(long = "backward", value_name = "k=v", value_parser = pair::<String>)]
    backward_parameters: Vec<(String, String)>,
    /// The forward kernel's entry point, where its file has several
    #[arg(long, value_name = "NAME")]
    forward_entry: Option<String>,
    /// The backward kernel's entry point, where its file has several
    #[arg(long, value_name = "NAME")]
    backward_entry: Option<String>,
    /// The name under the convention of a tensor that the backward kernel calls otherwise, such as x=sum
    #[arg(long = "alias", value_name = "name=other", value_parser = pair::<String>)]
    aliases: Vec<(String, String)>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    options: LaunchOptions,
    #[command(flatten)]
    forced: ForcedChoice,
    #[command(flatten)]
    lengths: Lengths,
    /// Tensors to use in place of random ones, named as their bindings
    #[arg(long, value_name = "IN.safetensors")]
    input: Option<PathBuf>,
    #[command(flatten)]
    comparison: CompareOptions,
}

impl Gradcheck {
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        let file = self.input.as_deref().map(TensorFile::read).transpose()?;
        let tensors = file.as_ref().map(TensorFile::parse).transpose()?;
        let mut kernels = self.load_kernels()?;
        let inputs = tensors.as_ref().map(|tensors| kernels.each_mut().map(|kernel| Inputs::new(tensors, kernel)));
        let selected_sizes = sizes::complete_fields(&mut kernels)?;
        let mut pair = KernelPair::new(&kernels, inputs.as_ref(), &self.lengths)?;
        let gradients = pair.run_backward(&self.aliases, &self.forced)?;

        let mut lines = Vec::new();
        if !selected_sizes.is_empty() {
            let sizes = selected_sizes.iter().map(|(name, value)| format!(" --set {name}={value}"));
            lines.push(format!("with{}", String::from_iter(sizes)));
        }
        let (mut failed_names, mut has_nonzero) = (Vec::new(), false);
        for gradient in &gradients {
            let comparison = compare_gradient(&mut pair, gradient, &self.comparison)?;
            lines.push(comparison.to_string());
            failed_names.extend(comparison.has_failed().then(|| format!("`{}`", gradient.name)));
            has_nonzero |= comparison.has_nonzero;
        }
        lines.extend(pair.list_unchecked(&gradients).iter().map(|reason| format!("not checked: {reason}")));
        let (failed, report) = (failed_names.join(", "), lines.join("\n"));
        ensure!(failed.is_empty(), "the finite differences do not match {failed}\n{report}");
        ensure!(has_nonzero, "every gradient is zero, which verifies nothing; check the sizes and the grid\n{report}");
        Ok(writeln!(out, "{report}")?)
    }

    /// The forward kernel, then the backward one.
    fn load_kernels(&self) -> Result<[LoadedKernel; 2]> {
        let templates = [Template::load(&self.forward)?, Template::load(&self.backward)?];
        let forward_arguments = self.list_arguments(&templates[0], &templates[1], &self.forward_parameters);
        let mut backward_arguments = self.list_arguments(&templates[1], &templates[0], &self.backward_parameters);
        if has_parameter(&templates[1], "direction") && backward_arguments.iter().all(|(name, _)| *name != "direction")
        {
            // A parameter of that name may mean something else, such as the direction of a scan.
            let direction = ("direction", "backward");
            backward_arguments.extend(templates[1].accepts_argument(direction).then_some(direction));
        }
        let compiled = [
            CompiledKernel::new(&templates[0], &forward_arguments, self.forward_entry.as_deref(), "--forward-entry")?,
            CompiledKernel::new(
                &templates[1],
                &backward_arguments,
                self.backward_entry.as_deref(),
                "--backward-entry",
            )?,
        ];
        self.options.check_grid(&compiled.each_ref())?;
        let gpu = Gpu::new()?;
        let load = |kernel: &CompiledKernel, other: &CompiledKernel| {
            // A name that neither has goes to both, whose errors list the names that they have.
            let settings =
                self.settings.settings.iter().filter(|(it, _)| kernel.has_setting(it) || !other.has_setting(it));
            kernel.load(&gpu, &Vec::from_iter(settings.cloned()), &self.options)
        };
        Ok([load(&compiled[0], &compiled[1])?, load(&compiled[1], &compiled[0])?])
    }

    /// A kernel's own arguments, and the common ones that they do not replace and that are not for `other` alone.
    fn list_arguments<'a>(
        &'a self,
        template: &Template,
        other: &Template,
        own: &'a [(String, String)],
    ) -> Vec<Argument<'a>> {
        let common = self.parameters.iter().filter(|(name, _)| {
            own.iter().all(|(own, _)| own != name) && (has_parameter(template, name) || !has_parameter(other, name))
        });
        common.chain(own).map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }
}

fn has_parameter(template: &Template, name: &str) -> bool {
    template.parameters().any(|(declared, _)| declared == name)
}

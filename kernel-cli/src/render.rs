//! `kernelc render`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kernel_plan::Plan;

use crate::files;
use crate::source::Source;

#[derive(clap::Args)]
pub struct Render {
    #[command(flatten)]
    source: Source,
    /// Who will compile the WGSL
    #[arg(long, value_enum, default_value_t)]
    target: Target,
    /// Print this variant, and not the last one, which asks least of a device
    #[arg(long, value_name = "NAME", conflicts_with = "out")]
    variant: Option<String>,
    /// Write VARIANT.wgsl for each variant, and plan.json, to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Target {
    /// wgpu
    #[default]
    Native,
    /// A browser
    Web,
}

impl Render {
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        let template = self.source.load()?;
        let kernel = template.compile(&self.source.arguments())?;
        let plan = kernel.plan(match self.target {
            Target::Native => kernel_compiler::Target::Native,
            Target::Web => kernel_compiler::Target::Web,
        })?;
        if let Some(folder) = &self.out {
            return save(&plan, folder, &template.list_files(&self.source.arguments()));
        }
        let names = plan.shaders.iter().map(|shader| shader.name.as_str()).collect::<Vec<_>>().join(", ");
        let wanted = self.variant.as_deref();
        let shader = plan.shaders.iter().rfind(|shader| wanted.is_none_or(|name| name == shader.name));
        let shader = shader
            .with_context(|| format!("there is no variant `{}`; there are: {names}", wanted.unwrap_or_default()))?;
        if wanted.is_none() && plan.shaders.len() > 1 {
            eprintln!("note: this is the variant `{}`; `--variant` takes one of: {names}", shader.name);
        }
        Ok(out.write_all(shader.wgsl.as_bytes())?)
    }
}

fn save(plan: &Plan, folder: &Path, sources: &[PathBuf]) -> Result<()> {
    let json = plan.to_json() + "\n";
    let shaders = plan.shaders.iter().map(|shader| {
        let stem = if plan.shaders.len() == 1 && shader.name == "main" { &plan.name } else { &shader.name };
        (folder.join(format!("{stem}.wgsl")), &shader.wgsl)
    });
    let outputs: Vec<_> = shaders.chain([(folder.join("plan.json"), &json)]).collect();
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create `{}`", folder.display()))?;
    for (path, _) in &outputs {
        let is_source = path.canonicalize().is_ok_and(|path| sources.contains(&path));
        ensure!(!is_source, "`{}` is a source of the kernel; give `--out` another folder", path.display());
    }
    outputs.iter().try_for_each(|(path, text)| files::replace(path, text.as_bytes()))
}

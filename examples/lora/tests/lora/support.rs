//! Fixtures, and a directory in which the command runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use gguf_rs_lib::prelude::{GGUFBuilder, GGUFFileReader, GGUFTensorType, MetadataValue};
use lora::{Dataset, ModelFile, RecordEncoder};
use serde::Deserialize;
use tempfile::TempDir;

pub fn get_fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn string_value(text: &str) -> MetadataValue {
    MetadataValue::String(text.to_owned())
}

/// A line of `lora preview --json`.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct PreviewRecord {
    pub tokens: Vec<u32>,
    pub learned: Vec<bool>,
}

/// A temporary directory with a `model.gguf`.
pub struct Workspace(TempDir);

impl Workspace {
    /// With the tiny model, in whose vocabulary a byte's token is its value.
    pub fn new() -> Result<Self> {
        Self::with_model("tiny.gguf", &[])
    }

    pub fn with_model(fixture_name: &str, overrides: &[(&str, MetadataValue)]) -> Result<Self> {
        let workspace = Self(tempfile::Builder::new().prefix("lóra job").tempdir()?);
        fs::copy(get_fixture(fixture_name), workspace.get_path("model.gguf"))?;
        if !overrides.is_empty() {
            workspace.override_metadata(overrides)?;
        }
        Ok(workspace)
    }

    pub fn override_metadata(&self, overrides: &[(&str, MetadataValue)]) -> Result<()> {
        self.rewrite_model(overrides, |_, _| None)
    }

    /// `replace_tensor` gets each tensor's name and element count, and may return a new type and contents for it.
    pub fn rewrite_model(
        &self,
        overrides: &[(&str, MetadataValue)],
        replace_tensor: impl Fn(&str, usize) -> Option<(GGUFTensorType, Vec<u8>)>,
    ) -> Result<()> {
        let mut reader = GGUFFileReader::new(std::io::Cursor::new(fs::read(self.get_path("model.gguf"))?))?;
        let mut metadata = reader.metadata().data.clone();
        metadata.insert("general.quantization_version".to_owned(), MetadataValue::U32(2));
        metadata.extend(overrides.iter().map(|(key, value)| ((*key).to_owned(), value.clone())));
        let mut file =
            metadata.into_iter().fold(GGUFBuilder::new(), |file, (key, value)| file.add_metadata(key, value));
        for tensor in reader.tensor_infos().to_vec() {
            let bytes = reader.load_tensor_data(tensor.name())?.unwrap().into_owned();
            let shape = tensor.shape().dims().to_vec();
            let replacement = replace_tensor(tensor.name(), shape.iter().product::<u64>() as usize);
            let (kind, bytes) = replacement.unwrap_or((tensor.tensor_type(), bytes));
            file = file.add_tensor(tensor.name(), shape, kind, bytes)?;
        }
        self.write_file("model.gguf", file.build_to_bytes()?.0)
    }

    pub fn get_path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.get_path(name), contents)?)
    }

    pub fn load_encoder(&self) -> Result<RecordEncoder> {
        RecordEncoder::from_gguf(&ModelFile::open(&self.get_path("model.gguf"))?)
    }

    pub fn read_dataset(&self, name: &str, contents: impl AsRef<[u8]>, row_length: usize) -> Result<Dataset> {
        self.write_file(name, contents)?;
        Dataset::read(&self.get_path(name), &self.load_encoder()?, row_length, &mut |_| {})
    }

    pub fn create_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lora"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        // The user's tuning file must not affect a test.
        command.env("KERNELC_TUNING_FILE", self.get_path("tuning.json"));
        command
    }

    /// The standard output and standard error of a command that must succeed.
    pub fn run_command(&self, arguments: &str) -> Result<(String, String)> {
        let output = self.create_command(arguments).output()?;
        let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
        assert!(output.status.success(), "`lora {arguments}` failed: {stderr}");
        Ok((stdout, stderr))
    }

    #[track_caller]
    pub fn assert_error(&self, arguments: &str, expected: &str) -> Result<()> {
        let output = self.create_command(arguments).output()?;
        let message = String::from_utf8(output.stderr)?;
        assert!(output.status.code() == Some(1) && message.contains(expected), "expected `{expected}` in: {message}");
        Ok(())
    }

    #[track_caller]
    pub fn assert_data_error(&self, name: &str, contents: impl AsRef<[u8]>, expected: &str) -> Result<()> {
        self.write_file(name, contents)?;
        self.assert_error(&format!("preview model.gguf {name}"), expected)
    }

    pub fn preview_tokens(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<Vec<PreviewRecord>> {
        self.write_file(name, contents)?;
        let (stdout, _) = self.run_command(&format!("preview model.gguf {name} --json"))?;
        stdout.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// The text of each record, with its learned spans between `⟦` and `⟧`.
    pub fn preview_text(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<Vec<String>> {
        self.write_file(name, contents)?;
        let (stdout, _) = self.run_command(&format!("preview model.gguf {name}"))?;
        let strip_heading = |record: &str| Some(record.split_once('\n')?.1.strip_suffix('\n')?.to_owned());
        Ok(stdout.split("--- record ").skip(1).map(|record| strip_heading(record).unwrap()).collect())
    }

    /// The loss and the token count of `lora eval`.
    pub fn evaluate_loss(&self, arguments: &str) -> Result<(f64, u64)> {
        let (stdout, _) = self.run_command(&format!("eval model.gguf {arguments} --json"))?;
        let result: serde_json::Value = serde_json::from_str(&stdout)?;
        Ok((result["loss"].as_f64().unwrap(), result["tokens"].as_u64().unwrap()))
    }

    pub fn read_losses(&self, output_directory: &str) -> Result<Vec<f32>> {
        read_loss_table(&self.get_path(output_directory).join("loss.csv"))
    }
}

pub fn read_loss_table(path: &Path) -> Result<Vec<f32>> {
    fs::read_to_string(path)?.lines().skip(1).map(|line| Ok(line.split_once(',').unwrap().1.parse()?)).collect()
}

//! `lora bench`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::{Args, value_parser};
use fastrand::Rng;
use gguf_rs_lib::prelude::GGUFTensorType::{self, Q4_K, Q5_0, Q6_K, Q8_0};
use gguf_rs_lib::prelude::{GGUFBuilder, MetadataValue};
use kernel_runtime::{Gpu, f16};
use lora::{Config, Element, Linear, Model, ModelFile, Rows, Trainer};

use crate::options::{GpuCommand, StepOptions};

const SMOLLM2: Config = Config {
    layers: 30,
    width: 576,
    hidden: 1536,
    heads: 9,
    kv_heads: 3,
    head_dim: 64,
    vocab: 49_152,
    eps: 1e-5,
    rope_base: 100_000.0,
    rope_scaling_factor: 1.0,
    rope_attention_factor: 1.0,
};
/// An idle GPU takes a while to raise its clock.
const WARM_UP: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Bench {
    /// The steps to time
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    steps: u32,
    /// Also prints the GPU time of each kernel, and of each of its shapes
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    step: StepOptions,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let dtype = self.step.shape.dtype;
        self.run_on_gpu(Gpu::builder(), dtype)
    }
}

impl GpuCommand for Bench {
    fn run_with<T: Element>(self, gpu: &Gpu) -> Result<()> {
        let settings = self.step.to_settings();
        let (mut random, file) = (Rng::with_seed(settings.seed), tempfile::NamedTempFile::new()?);
        random_model(&mut random)?.build_to_file(file.path())?;
        let start = Instant::now();
        let model = Model::<T>::load(gpu, ModelFile::open(file.path())?)?;
        let mut trainer = Trainer::new(gpu, &model, settings)?;
        println!("{} x {} tokens, rank {}, on {}", settings.batch, settings.tokens, settings.rank, gpu.info().name);

        let mut tokens = || (0..settings.batch * settings.tokens).map(|_| random.u32(..SMOLLM2.vocab)).collect();
        let segment_ids = vec![0; (settings.batch * settings.tokens) as usize];
        let rows = Rows { inputs: tokens(), targets: tokens(), segment_ids };
        let mut step = || trainer.step(&rows, 2e-4);
        let first = step()?;
        println!("start:  {:.1?} from opening the file to the first loss", start.elapsed());
        let start = Instant::now();
        while start.elapsed() < WARM_UP {
            step()?;
        }
        let (mut times, mut last) = (Vec::new(), first);
        for _ in 0..self.steps {
            let start = Instant::now();
            last = step()?;
            times.push(start.elapsed());
        }
        times.sort();
        ensure!(last < first, "the loss went from {first} to {last}, so these steps do not train");
        println!("loss:   {first:.4} to {last:.4}");
        println!("step:   {:.1?} median by the wall clock, {:.1?} at best", times[times.len() / 2], times[0]);
        if let Some(report) = gpu.device().generate_allocator_report() {
            let [allocated, reserved] = [report.total_allocated_bytes, report.total_reserved_bytes].map(gibibytes);
            println!("memory: {allocated:.2} GiB allocated, {reserved:.2} GiB reserved");
        }
        if self.profile {
            println!("\n{0}\n\n{0:#}", trainer.profile()?);
        }
        Ok(())
    }
}

fn gibibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 30)
}

fn random_model(random: &mut Rng) -> Result<GGUFBuilder> {
    let Config { layers, width, hidden, heads, kv_heads, vocab, eps, rope_base, .. } = SMOLLM2;
    let mut file = GGUFBuilder::new()
        .add_metadata("general.architecture", MetadataValue::String("llama".to_owned()))
        .add_metadata("general.quantization_version", MetadataValue::U32(2))
        .add_metadata("llama.block_count", MetadataValue::U32(layers))
        .add_metadata("llama.embedding_length", MetadataValue::U32(width))
        .add_metadata("llama.feed_forward_length", MetadataValue::U32(hidden))
        .add_metadata("llama.attention.head_count", MetadataValue::U32(heads))
        .add_metadata("llama.attention.head_count_kv", MetadataValue::U32(kv_heads))
        .add_metadata("llama.attention.layer_norm_rms_epsilon", MetadataValue::F32(eps))
        .add_metadata("llama.rope.freq_base", MetadataValue::F32(rope_base));
    let mut matrices = vec![("token_embd.weight".to_owned(), [vocab, width], Q8_0)];
    let mut norms = vec!["output_norm.weight".to_owned()];
    for layer in 0..layers {
        // Q4_K_M spends more bits on these layers, and falls back to blocks of 32 where rows are 576 long.
        let finer = !(3..26).contains(&layer) || layer % 3 == 2;
        let kind = |linear| match (linear, finer) {
            (Linear::Down, true) => Q6_K,
            (Linear::Down, false) => Q4_K,
            (Linear::Value, true) => Q8_0,
            _ => Q5_0,
        };
        matrices.extend(Linear::ALL.map(|linear| (linear.name(layer), SMOLLM2.shape(linear), kind(linear))));
        norms.extend(["attn", "ffn"].map(|block| format!("blk.{layer}.{block}_norm.weight")));
    }
    for (name, [rows, cols], kind) in matrices {
        let blocks = random_blocks(random, kind, (rows * cols) as usize);
        file = file.add_tensor(name, vec![cols.into(), rows.into()], kind, blocks)?;
    }
    for name in norms {
        file = file.add_f32_tensor(name, vec![width.into()], vec![1.0; width as usize])?;
    }
    Ok(file)
}

/// Random bytes, with each block's f16 scales set so that its weights spread by about 0.02 around zero.
fn random_blocks(random: &mut Rng, kind: GGUFTensorType, weights: usize) -> Vec<u8> {
    let (block_bytes, scales): (usize, &[(usize, f32)]) = match kind {
        Q4_K => (144, &[(0, 8e-5), (2, 6e-4)]),
        Q6_K => (210, &[(208, 1.5e-5)]),
        Q5_0 => (22, &[(0, 2e-3)]),
        _ => (34, &[(0, 2.7e-4)]),
    };
    let mut bytes = vec![0; weights / kind.block_size() * block_bytes];
    random.fill(&mut bytes);
    for block in bytes.chunks_mut(block_bytes) {
        let sign = if random.bool() { 1.0 } else { -1.0 };
        for &(at, scale) in scales {
            block[at..at + 2].copy_from_slice(&f16::from_f32(sign * scale).to_le_bytes());
        }
    }
    bytes
}

//! Tuning and its file. No test depends on which choice is faster: they edit the file to select one.

use std::fs;
use std::path::Path;

use kernel_runtime::ErrorKind::{Argument, Io};
use kernel_runtime::wgpu::Features;
use kernel_runtime::{Gpu, GpuBuilder, Kernel, Result, Tuning, TuningReport, kernel};
use serde_json::{Value, json};

use crate::logs::capture_logs;
use crate::{GPU, fails, scale, scaling};

kernel!("tests/runtime/kernels/gather.wgsl");

const PARAMS: gather::Params = gather::Params { n: 100, rows: 3, seed: 0 };

fn with_file(path: &Path) -> GpuBuilder {
    Gpu::builder().tuning_file(path)
}

fn tune_gather(gpu: &Gpu, n: u32) -> Result<TuningReport> {
    let (ids, x, mut y, mut batch) = (gpu.zeros(n as usize)?, gpu.zeros(3)?, gpu.zeros(n as usize)?, gpu.batch());
    let params = gather::Params { n, ..PARAMS };
    batch.add(&gather::Kernel::new(gpu)?, gather::Args { params, ids: &ids, x: &x, y: &mut y })?;
    batch.tune()
}

fn get_candidate(gpu: &Gpu, params: gather::Params) -> Result<String> {
    Ok(gather::Kernel::new(gpu)?.with_uniforms(&params).choice()?.candidate.unwrap())
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn edit_json(path: &Path, pointer: &str, value: Value) {
    let mut document = read_json(path);
    *document.pointer_mut(pointer).unwrap() = value;
    fs::write(path, document.to_string()).unwrap();
}

/// Writes a file that selects `candidate` for the shape class of `PARAMS`.
fn create_file(path: &Path, candidate: &str) -> Result<()> {
    tune_gather(&with_file(path).build()?, PARAMS.n)?;
    edit_json(path, "/devices/0/choices/0/candidate", json!(candidate));
    Ok(())
}

#[test]
fn tuning_excludes_wrong_results_and_leaves_the_batch_buffers_alone() -> Result<()> {
    for missing_features in [Features::empty(), Features::TIMESTAMP_QUERY] {
        let gpu = Gpu::builder().without_tuning_file().without_features(missing_features).build()?;
        let (kernel, mut batch) = (gather::Kernel::new(&gpu)?, gpu.batch());
        let (ids, x, mut y) = (gpu.upload(&[2; 100])?, gpu.upload(&[1.0, 2.0, 3.0])?, gpu.upload(&[10.0; 100])?);
        for n in [100, 98] {
            batch.add(&kernel, gather::Args { params: gather::Params { n, ..PARAMS }, ids: &ids, x: &x, y: &mut y })?;
        }
        let args = gather::Args { params: gather::Params { n: 2, ..PARAMS }, ids: &ids, x: &x, y: &mut y };
        batch.add_call(kernel.call(args).force_candidate("wide"))?;
        let mut progress = Vec::new();
        let report = batch.tune_with_progress(|step| progress.push(step.to_string()))?;

        let [result] = report.results.as_slice() else { panic!("one shape class is not forced: {report}") };
        let outcomes = result.choices.iter().map(|it| (it.choice.to_string(), it.time.is_ok()));
        let expected = [("main/narrow", true), ("main/wide", true), ("main/wrong", false)];
        assert!(outcomes.eq(expected.map(|(name, is_timed)| (name.to_owned(), is_timed))), "{result:?}");
        fails(result.choices[2].time.clone(), kernel_runtime::ErrorKind::Rejected, &["`y` differs"]);
        assert_eq!((&*progress[0], progress.len()), ("tuning gather n=100 rows=3 seed=0 (1 of 1)", 8));
        assert!(result.speedup() >= 1.0 && result.best != result.choices[2].choice);

        assert_eq!((kernel.with_uniforms(&PARAMS).choice()?, gpu.tuning().len()), (result.best.clone(), 1));
        assert_eq!(y.read()?, [10.0; 100]);
        batch.run()?;
        assert_eq!(y.read()?, [&[19.0; 2][..], &[16.0; 96], &[13.0; 2]].concat());
    }
    Ok(())
}

#[test]
fn tuning_replaces_the_choice_of_an_existing_batch_and_kernel() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let path = &directory.path().join("tuning.json");
    create_file(path, "wrong")?;
    let gpu = with_file(path).build()?;
    let (kernel, mut batch) = (gather::Kernel::new(&gpu)?, gpu.batch());
    let (ids, x, mut y) = (gpu.zeros(100)?, gpu.upload(&[1.0; 3])?, gpu.zeros(100)?);
    batch.add(&kernel, gather::Args { params: PARAMS, ids: &ids, x: &x, y: &mut y })?;
    batch.run()?;
    assert_eq!(y.read()?, [2.0; 100]);
    let best = batch.tune()?.results.remove(0).best;
    batch.run()?;
    assert_eq!((y.read()?, kernel.with_uniforms(&PARAMS).choice()?), (vec![3.0; 100], best));
    Ok(())
}

#[test]
fn a_file_selects_within_its_shape_class_where_its_choice_is_valid() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let path = &directory.path().join("new directory/tuning.json");
    create_file(path, "wide")?;
    let gpu = with_file(path).build()?;
    for (n, seed, expected) in [(100, 0, "wide"), (128, 99, "wide"), (101, 0, "narrow"), (130, 0, "narrow")] {
        assert_eq!(get_candidate(&gpu, gather::Params { n, seed, ..PARAMS })?, expected, "n = {n}");
    }
    let kernel = gather::Kernel::new(&gpu)?;
    assert_eq!(kernel.with_uniforms(&PARAMS).force_candidate("narrow").candidate()?, Some("narrow"));
    assert_eq!(get_candidate(&GPU, PARAMS)?, "narrow");
    Ok(())
}

#[test]
fn a_stale_or_damaged_file_is_ignored() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let path = &directory.path().join("tuning.json");
    create_file(path, "wide")?;
    let valid = fs::read(path).unwrap();
    for (pointer, value) in [
        ("/version", json!(2)),
        ("/devices/0/adapter", json!("another adapter")),
        ("/devices/0/driver", json!("another driver")),
        ("/devices/0/compute_units", json!(0)),
        ("/devices/0/choices/0/kernel_hash", json!("0")),
        ("/devices/0/choices/0/variant", json!("unknown")),
        ("/devices/0/choices/0/candidate", json!("unknown")),
        ("/devices/0/choices/0/candidate", json!(null)),
        ("/devices/0/choices", json!(7)),
    ] {
        fs::write(path, &valid).unwrap();
        edit_json(path, pointer, value);
        assert_eq!(get_candidate(&with_file(path).build()?, PARAMS)?, "narrow", "{pointer}");
    }
    for damaged in [&valid[..valid.len() / 2], &[], &[0xff; 9], &[b'['; 100_000]] {
        fs::write(path, damaged).unwrap();
        let (gpu, warnings) = capture_logs("WARN ignoring the tuning file", || with_file(path).build());
        assert_eq!((get_candidate(&gpu?, PARAMS)?, warnings.len()), ("narrow".to_owned(), 1));
    }
    tune_gather(&with_file(path).build()?, PARAMS.n)?;
    assert_eq!(with_file(path).build()?.tuning().len(), 1);
    Ok(())
}

#[test]
fn concurrent_results_are_merged_with_those_of_other_devices() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let path = &directory.path().join("tuning.json");
    create_file(path, "wide")?;
    edit_json(path, "/devices/0/adapter", json!("another adapter"));
    let other_device = read_json(path)["devices"][0].clone();
    let gpus = [with_file(path).build()?, with_file(path).build()?];
    std::thread::scope(|scope| {
        for (gpu, n) in gpus.iter().zip([10, 20]) {
            scope.spawn(move || tune_gather(gpu, n).unwrap());
        }
    });
    assert_eq!((&read_json(path)["devices"][0], with_file(path).build()?.tuning().len()), (&other_device, 2));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    Ok(())
}

#[test]
fn a_path_that_cannot_be_written_is_an_error_only_for_tuning() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let gpu = with_file(directory.path()).build()?;
    assert_eq!(get_candidate(&gpu, PARAMS)?, "narrow");
    fails(tune_gather(&gpu, 10), Io, &["cannot write the tuning file", "not a regular file"]);
    Ok(())
}

#[test]
fn pinned_choices_replace_the_file_and_the_compute_units() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let path = &directory.path().join("tuning.json");
    let untuned = with_file(path).compute_units(77).build()?.tuning().to_json();
    create_file(path, "wide")?;
    let tuned = with_file(path).build()?.tuning().to_json();

    let pin = |json: &str| with_file(path).pin_tuning(Tuning::from_json(json)?).build();
    let gpu = pin(&untuned)?;
    assert_eq!((get_candidate(&gpu, PARAMS)?, gpu.properties().compute_units), ("narrow".to_owned(), 77));
    assert_eq!((gpu.tuning().to_json(), gpu.tuning_file()), (untuned, None));
    fs::remove_file(path).unwrap();
    assert_eq!(get_candidate(&pin(&tuned)?, PARAMS)?, "wide");
    fails(Tuning::from_json("{\"version\": 9}"), Argument, &["version 9"]);
    Ok(())
}

#[test]
fn a_tuned_variant_does_not_change_what_set_accepts() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let path = &directory.path().join("tuning.json");
    let record = |gpu: &Gpu| {
        let (x, mut y, mut batch) = (gpu.upload(&[1.0; 64])?, gpu.zeros(64)?, gpu.batch());
        let dispatch = batch.add(&scale::Kernel::new(gpu)?, scaling(64, 2.0, &x, &mut y))?;
        Result::<_>::Ok((batch, dispatch))
    };
    record(&with_file(path).build()?)?.0.tune()?;
    edit_json(path, "/devices/0/choices/0/variant", json!("single"));
    let (mut batch, dispatch) = record(&with_file(path).build()?)?;
    for (n, expected_variant) in [(62, "single"), (2, "pairs"), (64, "single")] {
        batch.set(&dispatch, &scale::Params { n, factor: 1.0 })?;
        assert_eq!(batch.profile()?.dispatches[0].variant, expected_variant);
    }
    let odd = batch.set(&dispatch, &scale::Params { n: 63, factor: 1.0 });
    fails(odd, kernel_runtime::ErrorKind::Unsupported, &["variant `pairs`"]);
    Ok(())
}

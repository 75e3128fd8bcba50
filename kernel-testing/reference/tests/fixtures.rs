//! The reference agrees with PyTorch's autograd and the `gguf` package, whose results the scripts in `fixtures/` save.

use std::collections::BTreeMap;
use std::fs;

use reference::{Call, Element, Format, Tensors, Tolerance};
use safetensors::SafeTensors;

fn assignments(text: &str) -> impl Iterator<Item = (String, &str)> {
    text.split(' ').filter_map(|word| word.split_once('=')).map(|(name, value)| (name.to_owned(), value))
}

/// The calls in a file of `fixtures/calls`, with their expected outputs.
fn calls(file: &[u8]) -> BTreeMap<String, (Call, Tensors)> {
    let mut calls = BTreeMap::new();
    for (path, tensor) in SafeTensors::deserialize(file).unwrap().iter() {
        let [kernel, fields, role, name] = path.split('/').collect::<Vec<_>>()[..] else { panic!("bad name {path}") };
        let (call, expected) = calls.entry(format!("{kernel} {fields}")).or_insert_with(|| {
            let mut call = Call::new(kernel.split(' ').next().unwrap());
            call.parameters.extend(assignments(kernel).map(|(name, value)| (name, value.to_owned())));
            call.fields.extend(assignments(fields).map(|(name, value)| (name, value.parse().unwrap())));
            (call, Tensors::new())
        });
        let values = tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect();
        if role == "in" { &mut call.tensors } else { expected }.insert(name.to_owned(), values);
    }
    calls
}

#[test]
fn kernels_agree_with_pytorch() {
    let paths = fs::read_dir("fixtures/calls").unwrap().map(|entry| entry.unwrap().path());
    let files = paths.filter(|path| path.extension().is_some_and(|extension| extension == "safetensors"));
    let calls: Vec<_> = files.flat_map(|path| calls(&fs::read(path).unwrap())).collect();
    assert!(!calls.is_empty());
    for (title, (call, expected)) in calls {
        let outputs = call.run();
        assert!(outputs.keys().eq(expected.keys()), "{title} writes {:?}", outputs.keys());
        for (name, values) in outputs {
            let verdict = Tolerance { relative: 1e-11, floor: 1e-3 }.check(&values, &expected[&name], Element::F32);
            verdict.unwrap_or_else(|mismatch| panic!("{title}: `{name}` {mismatch}"));
        }
    }
}

#[test]
fn decoders_agree_with_gguf() {
    let file = SafeTensors::deserialize(include_bytes!("../fixtures/blocks.safetensors")).unwrap();
    for format in Format::ALL {
        let weights = format.decode(file.tensor(format.name).unwrap().data());
        let expected = Element::F32.decode(file.tensor(&format!("{}/weights", format.name)).unwrap().data());
        assert_eq!(Element::F32.round(&weights), expected, "{}", format.name);
    }
}

#[test]
fn random_blocks_hold_weights_of_ordinary_size() {
    for format in Format::ALL {
        let weights = format.decode(&format.random_blocks(0, 64));
        let largest = weights.iter().fold(0.0, |largest, weight| weight.abs().max(largest));
        assert!(weights.iter().all(|weight| weight.is_finite()), "{}", format.name);
        assert!((1.0..2.1).contains(&largest), "{} reaches {largest}", format.name);
    }
}

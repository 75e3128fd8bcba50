//! `docs/kernels/` is generated from the templates. `INSTA_UPDATE=always` writes it again, as it does the snapshots.

use std::{collections::BTreeMap, env, fs, path::Path};

use kernel_compiler::{Template, builtins};

const INDEX: &str = "\
# Built-in kernels

These pages are generated from the templates, and show each kernel under its default parameters.
`kernelc show KERNEL k=v` shows it under others. Tensors are row-major.

| kernel | computes |
|---|---|
";

#[test]
fn the_pages_match_the_templates() {
    let mut index = INDEX.to_owned();
    let mut pages = BTreeMap::new();
    for name in builtins() {
        let template = Template::load(name).unwrap();
        index += &format!("| [`{name}`]({name}.md) | {} |\n", template.summary());
        pages.insert(format!("{name}.md"), template.describe(&[]).unwrap());
    }
    pages.insert("README.md".to_owned(), index);

    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/kernels");
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::create_dir_all(&folder).unwrap();
        pages.iter().for_each(|(name, page)| fs::write(folder.join(name), page).unwrap());
    }
    for entry in fs::read_dir(&folder).unwrap() {
        let path = entry.unwrap().path();
        let expected = pages.remove(&*path.file_name().unwrap().to_string_lossy());
        let written = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
        assert!(expected == Some(written), "{} is out of date; run the tests with INSTA_UPDATE=always", path.display());
    }
    assert!(pages.is_empty(), "{:?} are missing; run the tests with INSTA_UPDATE=always", pages.keys());
}

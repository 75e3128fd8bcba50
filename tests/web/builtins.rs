//! Every built-in, as Chrome's compiler sees it.

use std::sync::LazyLock;

use kernel_compiler::{Kernel, Target, Template, builtins};

use crate::chrome;

/// Each built-in in each `dtype` with its other defaults, and with every value of every parameter at least once.
pub static KERNELS: LazyLock<Vec<(String, Kernel)>> = LazyLock::new(|| {
    let mut kernels = Vec::new();
    for name in builtins() {
        let template = Template::load(name).unwrap();
        let dtypes = template.parameters().filter(|(name, _)| *name == "dtype").flat_map(|(_, values)| values);
        let defaults = dtypes.map(|dtype| vec![("dtype", dtype)]);
        for arguments in defaults.chain(template.covering_arguments()) {
            let arguments: Vec<_> = arguments.iter().map(|(name, value)| (*name, value.as_str())).collect();
            kernels.push((format!("{name} {arguments:?}"), template.compile(&arguments).unwrap()));
        }
    }
    kernels
});

#[test]
#[ignore = "needs Node.js"]
fn chrome_accepts_every_web_variant() {
    let (names, shaders): (Vec<_>, Vec<_>) = (KERNELS.iter())
        .flat_map(|(kernel, compiled)| {
            let shaders = compiled.plan(Target::Web).unwrap().shaders.into_iter();
            shaders.map(move |shader| (format!("{kernel}, variant {}", shader.name), shader.wgsl))
        })
        .unzip();
    let errors = names.iter().zip(chrome::errors(&shaders));
    let errors: Vec<_> = errors.filter_map(|(name, error)| Some(format!("{name}: {}", error?))).collect();
    assert!(errors.is_empty(), "{}", errors.join("\n"));
    println!("Chrome accepts {} shaders", shaders.len());
}

//! The defaults of the built-ins' uniform fields.

use kernel_compiler::{Target, Template, builtins};
use kernel_runtime::kernel;

kernel!("linear_forward");

#[test]
fn every_scale_factor_defaults_to_one() {
    let mut factor_count = 0;
    for name in builtins() {
        let plan = Template::load(name).unwrap().compile(&[]).unwrap().plan(Target::Native).unwrap();
        for (_, field) in plan.entries[0].fields().filter(|(_, field)| ["alpha", "scale"].contains(&&*field.name)) {
            assert_eq!(field.default, Some(1.0), "`{}` of {name}", field.name);
            factor_count += 1;
        }
    }
    assert_eq!(factor_count, 11);
    assert_eq!(linear_forward::Params { m: 1, n: 1, k: 1, ..Default::default() }.alpha, 1.0);
}

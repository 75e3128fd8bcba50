//! The generated Rust and WGSL of each built-in, so that a change to a shared component shows what it touches.

use kernel_compiler::{Template, builtins, snapshot};

/// Beside each kernel's f16 form, these show the parameters that change the most text.
const FURTHER: [(&str, &str); 6] = [
    ("rmsnorm_backward", "weight_dtype=f16 reduction=tree activation=gelu accumulate=true workgroup_size=128"),
    ("layernorm_backward", "reduction=subgroup saved_stats=false weight_grad=false"),
    ("gated_rmsnorm", "dtype=f16 reduction=subgroup direction=backward"),
    ("softmax", "reduction=subgroup direction=backward"),
    ("causal_conv1d_backward", "taps=2 bias=true activation=relu"),
    ("linear_backward_input", "dtype=f16 weight_dtype=q4_k"),
];

const VARIANT: &str = "\n// ---- ";

#[test]
fn each_builtin_in_f16() {
    for name in builtins() {
        let template = Template::load(name).unwrap();
        let mut arguments = vec![("dtype", "f16"), ("reduction", "subgroup")];
        arguments.retain(|(argument, _)| template.parameters().any(|(parameter, _)| parameter == *argument));
        compare(name, name, &arguments);
    }
}

#[test]
fn further_arguments() {
    for (name, arguments) in FURTHER {
        let arguments: Vec<_> = arguments.split(' ').filter_map(|argument| argument.split_once('=')).collect();
        compare(&format!("{name}_further"), name, &arguments);
    }
}

fn compare(file: &str, kernel: &str, arguments: &[(&str, &str)]) {
    // The Rust, and the first and the last variant: the fastest and the most portable.
    let whole = snapshot(kernel, arguments);
    let mut sections: Vec<_> = whole.split(VARIANT).collect();
    sections.drain(2..(sections.len() - 1).max(2));
    let description = format!("{kernel} {arguments:?}");
    insta::with_settings!({ description => description, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(file, sections.join(VARIANT));
    });
}

//! The `{# kernel #}` header: parameters and variants.

use insta::assert_snapshot;

use crate::{MAIN, Project, errors};

fn with(header: &str) -> Project {
    Project::template(&format!("{{# kernel\n{header}\n#}}\n{MAIN}"))
}

#[test]
fn mistakes() {
    assert_snapshot!(errors(
        with,
        &[
            "[parameters.size\ndefault = 1",
            "[parameter.size]",
            "[parameters.size]\ndefualt = 1",
            "[parameters.size]\ndefault = [1]",
            "[parameters.size]\ndoc = \"No values.\"",
            "[parameters.size]\nvalues = [1, 2]\ndefault = 3",
            "[parameters.size]\nrange = [1, 2]\ndefault = 1.5",
            "[parameters.size]\ndefault = 1\ndefault_from = \"width\"",
            "[parameters.tile-size]\ndefault = 1",
            "[parameters.variant]\ndefault = 1",
            "[variants.\"a/b\"]",
            "variants.fast.only.size = []",
            "parameters.size.default = 1\nvariants.fast.only.size = [\"1\"]",
            "parameters.size.values = [1]\nvariants.fast.only.size = [2]",
            "parameters.size.default = 1\nvariants.fast.only.size = [2]",
        ]
    ));
}

#[test]
fn an_unknown_shared_parameter_suggests_the_nearest() {
    let error = with("use = [\"dtpye\"]").error();
    assert!(error.starts_with("error: there is no shared parameter `dtpye`\n --> k.wgsl.tera:2:8"), "{error}");
    assert!(error.contains("did you mean `dtype`?"), "{error}");
}

#[test]
fn variants_exist_where_their_conditions_hold() {
    let project = Project::template(&format!(
        "{{# kernel
        use = [\"dtype\", \"reduction\"]
        variants.packed.only.dtype = [\"f16\"]
        variants.wide.except.reduction = [\"tree\"]
        variants.plain = {{}}
        #}}
        // {{{{ variant }}}} {{% if variant != \"plain\" %}}{{{{ reduction }}}}{{% endif %}}\n{MAIN}"
    ));
    let names = |arguments| Vec::from_iter(project.plan(arguments).shaders.into_iter().map(|shader| shader.name));
    assert_eq!(names(&[]), ["wide", "plain"]);
    assert_eq!(names(&[("dtype", "f16")]), ["packed_subgroup", "packed_tree", "wide", "plain"]);
    assert_eq!(names(&[("dtype", "f16"), ("reduction", "tree")]), ["packed", "plain"]);
}

#[test]
fn an_includer_amends_what_it_includes() {
    let project = Project::new(&[
        ("k.wgsl.tera", "{# kernel\nparameters.low.default = 2\n#}\n{% include \"base.tera\" %}"),
        (
            "base.tera",
            &format!(
                "{{# kernel\nparameters.low.range = [1, 4]\nparameters.high = {{ range = [1, 9], default_from = \"low\" }}\n#}}\n\
                 // {{{{ low }}}} {{{{ high }}}}\n{MAIN}"
            ),
        ),
    ]);
    assert!(project.plan(&[]).shaders[0].wgsl.starts_with("// 2 2\n"));
    assert!(project.plan(&[("low", "4")]).shaders[0].wgsl.starts_with("// 4 4\n"));
    assert!(project.plan(&[("high", "9")]).shaders[0].wgsl.starts_with("// 2 9\n"));
}

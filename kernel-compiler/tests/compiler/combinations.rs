//! Which combinations of arguments a check covers, and what it reports about the rest.

use kernel_compiler::{Coverage, Template};

use crate::{MAIN, Project};

/// A template with `flag_count` booleans `p0`, `p1`, ... that is invalid where `condition` holds. A comment pads it to
/// `size` bytes, which sets how many combinations are few.
fn load_template(flag_count: usize, parameters: &str, condition: &str, size: usize) -> Template {
    let flags: String = (0..flag_count).map(|index| format!("parameters.p{index}.default = false\n")).collect();
    let text = format!("{{# kernel\n{flags}{parameters}\n#}}\n{{% if {condition} %}}const A = B;{{% endif %}}\n{MAIN}");
    Project::template(&format!("{text}{{#{}#}}", " ".repeat(size.saturating_sub(text.len())))).load().unwrap()
}

#[test]
fn an_error_in_one_combination_is_found() {
    let template = load_template(7, "", "p0 and not p1 and p2 and p3 and not p4 and p5 and p6", 0);
    let errors = template.check_combinations(&[], Coverage::Bounded).unwrap_err();
    assert_eq!(errors.len(), 1);
    assert!(errors[0].to_string().contains("p0 = true, p1 = false, p2 = true, p3 = true, p4 = false"), "{errors:?}");
    let report = template.check_combinations(&[("p1", "true")], Coverage::Bounded).unwrap();
    assert_eq!(report.to_string(), "ok, with 64 sets of arguments");
}

#[test]
fn a_bounded_check_reports_what_it_left_out() {
    // At this size 25 combinations are few: the 1 + 6 + 15 with at most two flags set, but not those with three.
    let load = |condition| load_template(6, "", condition, 650_000);
    assert!(load("p1 and p4").check_combinations(&[], Coverage::Bounded).is_err());
    let template = load("p1 and p2 and p4 and not p5");
    assert_eq!(
        template.check_combinations(&[], Coverage::Bounded).unwrap().to_string(),
        "ok, with 23 sets of arguments\n\
         not checked: 41 of 64 combinations, in each of which 3 or more parameters differ from their defaults"
    );
    assert!(template.check_all(&[("p0", "false")]).is_err());
}

#[test]
fn wide_ranges_and_open_parameters_are_reported() {
    let template = load_template(
        0,
        "parameters.n = { range = [1, 70], default = 8 }\nparameters.gain.default = 1.0",
        "n == 33",
        0,
    );
    assert_eq!(
        template.check_combinations(&[], Coverage::Bounded).unwrap().to_string(),
        "ok, with 3 sets of arguments\n\
         not checked: values of `n` other than 1, 70, 8\n\
         not checked: values of `gain` other than 1.0"
    );
    assert!(template.check_all(&[]).unwrap_err()[0].to_string().contains("n = 33"));
}

#[test]
fn an_inherited_default_follows_its_source() {
    let template = load_template(
        1,
        r#"use = ["dtype", "weight_dtype"]"#,
        "weight_dtype == 'f16' and dtype == 'f16' and not p0",
        0,
    );
    assert!(template.check_combinations(&[], Coverage::EachValue).is_err());
    assert_eq!(template.check_all(&[("p0", "true")]).unwrap(), 4);
}

#[test]
fn too_many_combinations_are_an_error() {
    let errors = load_template(200, "", "false", 0).check_all(&[]).unwrap_err();
    assert!(errors[0].to_string().starts_with("`k` has more than the limit of 1048576 combinations"), "{errors:?}");
}

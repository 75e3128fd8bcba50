//! Runaway input is refused. Without its limit, each of these would hang or exhaust memory or the stack.

use insta::assert_snapshot;

use crate::{MAIN, Project, errors};

/// The message and its place, without an excerpt of a very long line.
fn headline(project: Project) -> String {
    project.error().lines().take(2).map(|line| format!("{line}\n")).collect()
}

#[test]
fn runaway_templates() {
    assert_snapshot!(errors(
        Project::template,
        &[
            "{% for a in range(end=99999) %}{% for b in range(end=99999) %}{% endfor %}{% endfor %}",
            "{% for a in range(end=99999) %}{{ range(end=99999) | length }}{% endfor %}",
            "{{ range(end=9000000000) }}",
            "{% set all = range(end=9999) %}{{ [[b for b in all] for a in all] | length }}",
            "{% component again() %}{{ <again /> }}{{ <again /> }}{% endcomponent %}{{ <again /> }}",
            "{% set text = \"x\" %}{% for a in range(end=64) %}{% set_global text = text ~ text %}{% endfor %}",
            "{% set line = range(end=999) | join %}{% for a in range(end=9999) %}{{ line }}{% endfor %}",
        ]
    ));
}

/// Each would make gigabytes, or take minutes, within one tag or one capture of text.
#[test]
fn runaway_expressions() {
    let setup = "{% set all = range(end=99999) %}{% set text = all | join %}";
    let runaways = [
        "{{ text | replace(from=\"\", to=text) | length }}",
        "{{ all | join(sep=text) | length }}",
        "{{ text | replace(from=\"1\", to=text[:200]) | split(pat=\"\") | length }}",
        "{{ all | unique | length }}",
        "{% set copies = [\"\" ~ text if true else 0 for a in all] %}",
        "{% set copies = [text[1:] for a in all] %}",
        "{% set copies = [[...all] | length for a in all] %}",
        "{% if [text for a in all] ~ \"\" %}{% endif %}",
        "{% filter replace(from=\"\", to=text) %}{{ text }}{% endfilter %}",
        "{% set copies %}{% for a in all %}{{ text -}}{% endfor %}{% endset %}",
    ];
    for runaway in runaways {
        let error = Project::template(&format!("{setup}\n{runaway}")).error();
        assert!(error.contains("more than the limit of 256 MiB") && error.contains("k.wgsl.tera:2:"), "{error}");
    }
    assert!(Project::template("{{ \"a\" | indent(width=1000) }}").error().contains("remove `indent`"));
}

/// Each takes time in proportion to a value's size, and makes no new value.
#[test]
fn scans_are_charged() {
    // The first loop spends most of the budget quickly.
    let setup = "{% set all = range(end=2000) %}{% set text = all | join %}{% set map = {\"text\": text} %}\
        {% set large = text | replace(from=\"1\", to=text[:600]) %}{% for a in range(end=272) %}{% set copy = large %}{% endfor %}";
    Project::template(&format!("{setup}{MAIN}")).rust(&[]).unwrap();
    let conditions = [
        "-1 in all",
        "-1 not in all is defined",
        "\"x\" in text",
        "text in map",
        "all == all",
        "text < text",
        "all is containing(pat=-1)",
        "\"x\" is starting_with(pat=text)",
        "1 | pluralize(plural=text)",
        "map.text[5].absent",
        "(text)[1:]",
        "all[1:]",
        "map[text]",
    ];
    let tags = conditions.map(|condition| format!("{{% if {condition} %}}{{% endif %}}"));
    for tag in tags.iter().map(String::as_str).chain(["{% for c in text or 1 %}{% break %}{% endfor %}"]) {
        let error = Project::template(&format!("{setup}\n{{% for a in all %}}{tag}{{% endfor %}}")).error();
        assert!(error.contains("more than the limit of 256 MiB") && error.contains("k.wgsl.tera:2:"), "{error}");
    }
}

#[test]
fn repeated_template_text_is_charged() {
    let padding = " ".repeat(20_000);
    let included = Project::template("{% for a in range(end=99999) %}{% include \"part.tera\" %}{% endfor %}");
    included.write("part.tera", format!("{{% if false {padding} %}}{{% endif %}}"));
    let comprehension =
        Project::template(&format!("{{% set all = [1 for a in range(end=99999) or [] if a {padding}] %}}"));
    for project in [included, comprehension] {
        assert!(project.error().contains("more than the limit of 256 MiB"));
    }
    let subscripts = Project::template(&format!("{{{{ variant{} }}}}", "[0]".repeat(300)));
    assert!(subscripts.error().starts_with("error: a tag may have at most 256 subscripts"));
}

#[test]
fn runaway_files_and_directives() {
    let chain = Project::new(&[("0.tera", "")]);
    (0..20).for_each(|depth| chain.write(&format!("{depth}.tera"), format!("{{% include \"{}.tera\" %}}", depth + 1)));
    let doubling: String = (0..40).map(|step| format!("//@ let a{} = a{step} + a{step}\n", step + 1)).collect();
    let choices = "{ values = [\"auto\", 1, 2, 3], auto = [1, 2, 3] }";
    let parameters: String = (0..30).map(|index| format!("parameters.p{index} = {choices}\n")).collect();
    let projects = [
        chain,
        Project::template(&format!("{{% if false %}}{}{{% endif %}}", "{% elif false %}".repeat(2000))),
        Project::shader(&" ".repeat(5 << 20)),
        Project::shader(&format!("//@ when {}1\n{MAIN}", "(".repeat(500))),
        Project::shader(&format!("//@ let a0 = device.max_invocations\n{doubling}//@ require a40, \"never\"\n{MAIN}")),
        Project::template(&format!("{{# kernel\n{parameters}#}}\n{MAIN}")),
    ];
    assert_snapshot!(projects.map(headline).join("\n"));
}

#[test]
fn what_is_within_the_limits_fits_the_stack() {
    let branches = "{% elif false %}".repeat(100);
    Project::template(&format!("{{% if false %}}{branches}{{% else %}}{MAIN}{{% endif %}}")).rust(&[]).unwrap();
}

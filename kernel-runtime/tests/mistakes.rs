//! What must not compile, and what rustc then says. `TRYBUILD=overwrite` renews the messages.

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/mistakes/*.rs");
}

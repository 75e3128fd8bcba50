//! Puts a shader's named overrides before those that naga makes of array sizes.

use naga::Module;

use super::{Code, Edits, PREFIX, Syntax, source::code};
use crate::validate::find_late_override;

/// naga lowers a declaration's dependencies before it, so an unused first function that names each override orders them.
pub(super) fn reorder(syntax: &Syntax, module: &Module, edits: &mut Edits) {
    if find_late_override(module).is_some() {
        let uses = syntax.list_globals("override").map(|(_, constant)| code!["_ = ", constant.name, ";"]);
        let start = syntax.declarations[syntax.globals[0]].range.start;
        let function = code![format!("fn {PREFIX}order_overrides() {{ "), Code::join(uses, " "), " } "];
        edits.replace(start..start + 1, code![function, start..start + 1]);
    }
}

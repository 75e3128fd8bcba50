//! WGSL's rules for loops, which naga does not check.

use crate::{
    error::Fault,
    lower::{
        StatementKind, Syntax,
        control_flow::{CONTINUE, analyze_behaviors},
    },
};

pub(super) fn check(syntax: &Syntax) -> Result<(), Fault> {
    let behaviors = analyze_behaviors(syntax);
    for (id, statement) in syntax.statements.iter().enumerate() {
        let StatementKind::Loop { body, .. } = statement.kind else { continue };
        if behaviors[id] == 0 {
            return Err(Fault::new("this loop never exits").at(statement.range.clone()));
        }
        let StatementKind::Block(statements) = &syntax.statements[body].kind else { continue };
        let Some((&last, earlier)) = statements.split_last() else { continue };
        if let StatementKind::Continuing(_) = syntax.statements[last].kind
            && let Some(&jump) = earlier.iter().find(|&&statement| behaviors[statement] & CONTINUE != 0)
        {
            let continuing = &syntax.statements[last].range;
            let skipped = syntax.statements[jump].range.end..continuing.start;
            for expression in syntax.find_expressions(continuing) {
                if let Some(declaration) = syntax.get_declaration(expression).map(|id| &syntax.declarations[id])
                    && skipped.contains(&declaration.range.start)
                {
                    let message =
                        format!("`continue` skips the declaration of `{}`, which `continuing` uses", declaration.name);
                    return Err(Fault::new(message)
                        .at(syntax.get_range(expression))
                        .at(syntax.statements[jump].range.clone()));
                }
            }
        }
    }
    Ok(())
}

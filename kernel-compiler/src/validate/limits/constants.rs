//! Limits the expansion of constants. naga copies a composite constant, element by element, into each expression that
//! uses it, so `const b = array(a, a); const c = array(b, b);` grows exponentially.
//!
//! Sizes are upper bounds, from tokens alone. Constants that share a name, in different scopes, share the largest size.

use std::collections::{HashMap, HashSet};

use super::functions;
use crate::{
    error::Fault,
    wgsl::{
        self,
        tokens::{Kind, Token, tokenize},
    },
};

/// The elements that constructors and the uses of constants add to naga's IR.
const MAX_ELEMENTS: usize = 1 << 21;

/// Without constants only nested constructors are copied, once for each level, and naga limits the levels. A text of
/// this length cannot exhaust memory that way.
const SAFE_LENGTH: usize = 128 << 10;

/// The number of nodes in a value, in one of its elements, in an element of that, and in any deeper one.
#[derive(Clone, Copy, PartialEq)]
struct Size([usize; 4]);

impl Size {
    const SCALAR: Self = Self([1; 4]);

    fn merge(self, other: Self) -> Self {
        Self(std::array::from_fn(|level| self.0[level].max(other.0[level])))
    }

    fn get_element(self) -> Self {
        let [_, first, second, deeper] = self.0;
        Self([first, second, deeper, deeper])
    }
}

/// The state within one pair of brackets.
struct Group<'a> {
    /// The word before the brackets, or before their template list.
    callee: &'a str,
    /// The last operand, to which an index or a member access applies.
    operand: Size,
    /// The largest operand of the current argument, and of all arguments.
    argument: Size,
    max_argument: Size,
    /// The nodes of the finished arguments.
    node_count: usize,
}

impl Group<'_> {
    const EMPTY: Self =
        Self { callee: "", operand: Size::SCALAR, argument: Size::SCALAR, max_argument: Size::SCALAR, node_count: 0 };

    fn end_operand(&mut self) {
        self.argument = self.argument.merge(std::mem::replace(&mut self.operand, Size::SCALAR));
    }

    fn end_argument(&mut self) {
        self.end_operand();
        self.node_count += self.argument.0[0];
        self.max_argument = self.max_argument.merge(std::mem::replace(&mut self.argument, Size::SCALAR));
    }
}

struct Estimator<'a> {
    code: &'a str,
    /// Structs and aliases.
    type_names: HashSet<&'a str>,
    constants: HashMap<&'a str, Size>,
    element_count: usize,
}

/// Checks the expansion of constants, and then the sizes of the functions into which they expand.
pub(super) fn check_expansion(code: &str) -> Result<(), Fault> {
    if code.len() <= SAFE_LENGTH && !may_have_composite_constant(code) {
        return Ok(());
    }
    let (declarations, _) = wgsl::list_declarations(code);
    let list_names = |keywords: &'static [&str]| {
        declarations.iter().filter(move |(keyword, _)| keywords.contains(keyword)).map(|&(_, name)| name)
    };
    let type_names = list_names(&["alias", "struct"]).collect();
    let mut estimator = Estimator { code, type_names, constants: HashMap::new(), element_count: 0 };
    let module_constants: HashSet<_> = list_names(&["const"]).map(str::as_ptr).collect();

    let tokens = tokenize(code);
    let (mut initializers, mut statements) = (Vec::new(), Vec::new());
    for statement in tokens.split(|token| matches!(token.text, ";" | "{" | "}")) {
        match statement.iter().position(|token| token.text == "const").map(|index| &statement[index + 1..]) {
            Some([name, rest @ ..]) if module_constants.contains(&name.text.as_ptr()) => {
                initializers.push((name.text, rest))
            }
            Some([name, rest @ ..]) => statements.push((Some(name.text), rest)),
            _ => statements.push((None, statement)),
        }
    }
    let sorted = sort_by_dependency(&initializers).into_iter().map(|(name, tokens)| (Some(name), tokens));
    for (name, tokens) in sorted.chain(statements) {
        let size = estimator.evaluate(tokens)?;
        if let Some(name) = name.filter(|_| size != Size::SCALAR) {
            estimator.constants.entry(name).and_modify(|earlier| *earlier = earlier.merge(size)).or_insert(size);
        }
    }
    functions::check_sizes(code, &tokens, |name| estimator.constants.get(name).map_or(1, |size| size.0[0]))
}

/// Whether a `const` may call the constructor of an array or a struct.
fn may_have_composite_constant(code: &str) -> bool {
    const SCALAR_FUNCTIONS: [&str; 9] = ["", "clamp", "f16", "f32", "i32", "max", "min", "select", "u32"];
    code.split("const").skip(1).any(|rest| {
        let declaration = rest.split_once(';').map_or(rest, |(declaration, _)| declaration);
        declaration.match_indices('(').any(|(index, _)| {
            let before = declaration[..index].trim_end();
            let callee = &before[before.trim_end_matches(unicode_ident::is_xid_continue).len()..];
            before.ends_with('>') || !SCALAR_FUNCTIONS.contains(&callee)
        })
    })
}

/// Orders the module's constants, each after those that it uses. naga reports a cycle.
fn sort_by_dependency<'t, 'a>(initializers: &[(&'a str, &'t [Token<'a>])]) -> Vec<(&'a str, &'t [Token<'a>])> {
    let mut unvisited: HashMap<_, _> = initializers.iter().copied().collect();
    let (mut sorted, mut stack) = (Vec::new(), Vec::new());
    for &(root, _) in initializers {
        stack.extend(unvisited.remove_entry(root).map(|constant| (constant, constant.1.iter())));
        while let Some((constant, tokens)) = stack.last_mut() {
            match tokens.find_map(|token| unvisited.remove_entry(token.text)) {
                Some(dependency) => stack.push((dependency, dependency.1.iter())),
                None => {
                    sorted.push(*constant);
                    stack.pop();
                }
            }
        }
    }
    sorted
}

impl<'a> Estimator<'a> {
    /// Counts the elements that a statement copies, and returns the size of its value.
    fn evaluate(&mut self, tokens: &[Token<'a>]) -> Result<Size, Fault> {
        let (mut group, mut outer_groups) = (Group::EMPTY, Vec::new());
        let (mut callee, mut previous) = ("", "");
        for token in tokens {
            let preceding_word = std::mem::take(&mut callee);
            match (token.kind, token.text) {
                (Kind::Word, _) if previous == "." => group.operand = group.operand.get_element(),
                (Kind::Word, word) => {
                    callee = word;
                    group.operand =
                        self.count_copy(self.constants.get(word).copied().unwrap_or(Size::SCALAR), token)?;
                }
                (Kind::Open, _) => {
                    outer_groups.push(std::mem::replace(&mut group, Group { callee: preceding_word, ..Group::EMPTY }))
                }
                (Kind::Close, bracket) => {
                    let mut inner = std::mem::replace(&mut group, outer_groups.pop().unwrap_or(Group::EMPTY));
                    inner.end_argument();
                    match (bracket, self.get_constructed_size(&inner)) {
                        (">", _) => callee = inner.callee,
                        ("]", _) => group.operand = group.operand.get_element(),
                        (_, Some(size)) => group.operand = self.count_copy(size, token)?,
                        (_, None) => group.operand = inner.max_argument,
                    }
                }
                (_, ",") => group.end_argument(),
                (_, ".") => {}
                _ => group.end_operand(),
            }
            previous = token.text;
        }
        group.end_argument();
        Ok(group.max_argument)
    }

    /// Returns the size of a call's result, if it calls a constructor.
    fn get_constructed_size(&self, call: &Group) -> Option<Size> {
        let [largest, first, second, _] = call.max_argument.0;
        match call.callee.as_bytes() {
            _ if call.callee == "array" || self.type_names.contains(call.callee) => {
                Some(Size([1 + call.node_count, largest, first, second]))
            }
            [b'v', b'e', b'c', length @ b'2'..=b'4', ..] => Some(Size([1 + usize::from(length - b'0'), 1, 1, 1])),
            [b'm', b'a', b't', b'2'..=b'4', b'x', ..] => Some(Size([21, 5, 1, 1])),
            _ => None,
        }
    }

    fn count_copy(&mut self, size: Size, token: &Token) -> Result<Size, Fault> {
        self.element_count += size.0[0] - 1;
        if self.element_count <= MAX_ELEMENTS {
            return Ok(size);
        }
        let notes = vec!["each use of a constant array or struct copies all its elements".to_owned()];
        Err(Fault {
            notes,
            ..Fault::new(format!("constants expand to more than the limit of {MAX_ELEMENTS} elements"))
        }
        .at(wgsl::locate_slice(self.code, token.text))
        .help("keep a large table in a buffer or a `var<private>`".to_owned()))
    }
}

//! Inserts the checks into a shader's text.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
};

use kernel_plan::{Access, CheckedFunction, Sanitizer, Site, SourceLine};
use naga::{Function, Handle, Statement};

use super::{
    buffers::{Buffers, list_buffers},
    sites::{Bound, IndexSite, Sites, find_sites, visit_statements},
};
use crate::{
    render::Tracer,
    text::find_word,
    validate::{Valid, compute_entry_points},
    wgsl::{list_declarations, locate_slice},
};

/// The parameter that an instrumented function gains: the index of the call among those of that function. It locates
/// a violation inside an accessor such as `load_x`, whose own line says little.
const CALLER: &str = "kernelc_caller";

/// A long expression is named by its first bytes.
const MAX_NAME_LENGTH: usize = 80;

pub(super) struct Instrumented {
    pub wgsl: String,
    /// The report's binding in group 0.
    pub report_binding: u32,
    pub sanitizer: Sanitizer,
}

pub(super) fn instrument(valid: &Valid, tracer: &Tracer) -> Instrumented {
    let (module, buffers) = (&valid.module, list_buffers(&valid.module));
    let mut editor = Editor {
        valid,
        tracer,
        entry_count: buffers.len(),
        buffers,
        insertions: Vec::new(),
        declarations: BTreeSet::new(),
        opening_brackets: match_brackets(&valid.code),
        statement_ends: valid.code.match_indices([';', '{']).map(|(offset, _)| offset).collect(),
    };
    let (calls, mut functions) = (list_calls(valid), Vec::new());
    for (handle, function) in module.functions.iter() {
        let sites = find_sites(valid, function, &valid.info[handle], &mut editor.buffers);
        if let Some(calls) = calls.get(&handle).filter(|_| !sites.is_empty()) {
            editor.add_caller_parameter(handle, calls);
            functions.push(editor.add_checks(&sites, calls));
        }
    }
    for (index, entry) in compute_entry_points(module) {
        let sites = find_sites(valid, &entry.function, valid.info.get_entry_point(index), &mut editor.buffers);
        functions.push(editor.add_checks(&sites, &[]));
        editor.add_entry_and_exits(&entry.name, &entry.function);
    }
    editor.declare_bounds();

    let bindings = module.global_variables.iter().filter_map(|(_, variable)| variable.binding);
    let used: HashSet<_> = bindings.filter(|it| it.group == 0).map(|it| it.binding).collect();
    let report_binding = (0..).find(|binding| !used.contains(binding)).expect("the used bindings are finite");
    editor.declarations.insert(format!(
        "@group(0) @binding({report_binding}) var<storage, read_write> kernelc_report: array<atomic<u32>>;"
    ));
    let wgsl = editor.apply_insertions();
    let buffers = editor.buffers.into_values().map(|buffer| buffer.checked).collect();
    Instrumented { wgsl, report_binding, sanitizer: Sanitizer { buffers, functions } }
}

struct Editor<'a> {
    valid: &'a Valid,
    tracer: &'a Tracer<'a>,
    buffers: Buffers,
    /// The entries of the report so far.
    entry_count: usize,
    /// Each offset into the shader with the text to insert there.
    insertions: Vec<(usize, String)>,
    /// What the inserted text needs at module scope, beside `checks.wgsl`.
    declarations: BTreeSet<String>,
    opening_brackets: HashMap<usize, usize>,
    statement_ends: Vec<usize>,
}

impl Editor<'_> {
    fn add_caller_parameter(&mut self, function: Handle<Function>, calls: &[usize]) {
        let (code, functions) = (&self.valid.code, &self.valid.module.functions);
        let name = functions[function].name.as_deref().unwrap_or_default();
        let find_list_start = |word, start: usize| {
            let start = start + find_word(&code[start..], word).unwrap_or(0);
            start + code[start..].find('(').map_or(0, |parenthesis| parenthesis + 1)
        };
        let declaration = functions.get_span(function).to_range().unwrap_or_default().start;
        self.insertions.push((find_list_start("fn", declaration), format!("{CALLER}: u32, ")));
        for (index, &call) in calls.iter().enumerate() {
            self.insertions.push((find_list_start(name, call), format!("{index}u, ")));
        }
    }

    /// Makes an entry point load the buffers' bounds first, and record its violations before each return.
    fn add_entry_and_exits(&mut self, name: &str, function: &Function) {
        let body = find_body(&self.valid.code, name);
        self.insertions.push((body.start, " kernelc_begin_invocation();".to_owned()));
        let mut exits = BTreeSet::from([body.end]);
        visit_statements(&function.body, &mut |statement, span| {
            // The returns that naga adds have no span.
            exits.extend(span.to_range().filter(|_| matches!(statement, Statement::Return { .. })).map(|it| it.start));
        });
        self.insertions.extend(exits.into_iter().map(|exit| (exit, "kernelc_end_invocation(); ".to_owned())));
    }

    fn declare_bounds(&mut self) {
        let mut loads = String::new();
        for index in 0..self.buffers.len() {
            self.declarations.insert(format!("var<private> kernelc_bounds_{index}: kernelc_Bounds;"));
            loads += &format!(
                "    kernelc_bounds_{index} = kernelc_load_bounds({}u);\n",
                Sanitizer::get_entry_offset(index)
            );
        }
        self.declarations.insert(format!("fn kernelc_begin_invocation() {{\n{loads}}}"));
    }

    fn add_checks(&mut self, sites: &Sites, calls: &[usize]) -> CheckedFunction {
        let caller =
            if calls.is_empty() { String::new() } else { format!(" + {}u * {CALLER}", Sanitizer::ENTRY_WORDS) };
        let saved_elements: HashSet<_> = sites.values().filter_map(|site| Some(site.written_vector?.1)).collect();
        let mut described = Vec::new();
        for (handle, site) in sites {
            let record = format!("{}u{caller}", Sanitizer::get_entry_offset(self.entry_count));
            self.entry_count += calls.len().max(1);
            let (mut prefix, mut suffix) = (self.write_check(site, sites, &record) + ", u32(", "))".to_owned());
            if saved_elements.contains(handle) {
                let variable = name_saved_index(site);
                self.declarations.insert(format!("var<private> {variable}: u32;"));
                (prefix, suffix) = (format!("kernelc_save_index(&{variable}, {prefix}"), suffix + ")");
            }
            let closing = site.range.end - 1;
            let opening = self.opening_brackets[&closing];
            self.insertions.extend([(opening + 1, prefix), (closing, suffix)]);
            described.push(self.describe_site(site, opening));
        }
        CheckedFunction { callers: calls.iter().map(|&call| self.trace_offset(call)).collect(), sites: described }
    }

    /// The call of a site's check, up to its last argument, which is the index.
    fn write_check(&mut self, site: &IndexSite, sites: &Sites, record: &str) -> String {
        let write_units = |index: usize| format!("kernelc_bounds_{index}, {}u", self.buffers[index].count_units());
        if let Some((buffer, element)) = site.written_vector {
            let (units, element) = (write_units(buffer), name_saved_index(&sites[&element]));
            return format!("kernelc_write_component({record}, {units}, {element}");
        }
        let length = match (site.bound, site.written_mask) {
            (Bound::Buffer(index), 0) => format!("kernelc_bounds_{index}.length"),
            (Bound::Buffer(index), mask) => {
                return format!("kernelc_write_element({record}, {}, {mask}u", write_units(index));
            }
            (Bound::Constant(length), _) => format!("{length}u"),
            (Bound::Override(length), _) => {
                let (overrides, getter) = (&self.valid.module.overrides, format!("kernelc_length_{}", length.index()));
                // naga makes an unnamed override of a length such as `2 * TILE`.
                let get_expression = || &self.valid.code[overrides.get_span(length).to_range().unwrap_or_default()];
                let text = overrides[length].name.as_deref().unwrap_or_else(get_expression);
                // At module scope, no local variable shadows a name in it.
                self.declarations.insert(format!("fn {getter}() -> u32 {{ return u32({text}); }}"));
                format!("{getter}()")
            }
        };
        format!("kernelc_check_{}({record}, {length}", if site.is_written { "write" } else { "read" })
    }

    fn describe_site(&self, site: &IndexSite, opening_bracket: usize) -> Site {
        let buffer = if let Bound::Buffer(index) = site.bound { Some(index) } else { None };
        let indexed = &self.valid.code[site.range.start..opening_bracket];
        let words = indexed[..indexed.floor_char_boundary(MAX_NAME_LENGTH)].split_whitespace();
        Site {
            array: buffer.map_or_else(|| Vec::from_iter(words).join(" "), |it| self.buffers[it].checked.name.clone()),
            buffer,
            access: match (site.is_read, site.is_written) {
                (true, true) => Access::ReadWrite,
                (false, true) => Access::Write,
                (_, false) => Access::Read,
            },
            is_signed: site.is_signed,
            statement: self.statement_ends.partition_point(|&end| end < opening_bracket),
            trace: self.trace_offset(opening_bracket),
        }
    }

    fn trace_offset(&self, offset: usize) -> Vec<SourceLine> {
        self.tracer.trace_offset(self.valid.source.trace_range(offset..offset).start)
    }

    fn apply_insertions(&mut self) -> String {
        self.insertions.sort_by_key(|&(offset, _)| offset);
        let (original, mut text, mut copied) = (&self.valid.wgsl, String::new(), 0);
        for (offset, insertion) in &self.insertions {
            text.extend([&original[copied..*offset], insertion]);
            copied = *offset;
        }
        text.extend([&original[copied..], "\n"]);
        text.extend(self.declarations.iter().flat_map(|declaration| [declaration, "\n"]));
        text + "\n" + include_str!("checks.wgsl")
    }
}

/// The variable in which a site leaves its index for that of a component.
fn name_saved_index(site: &IndexSite) -> String {
    format!("kernelc_index_{}", site.range.end)
}

/// The offsets of each function's calls.
fn list_calls(valid: &Valid) -> HashMap<Handle<Function>, Vec<usize>> {
    let mut calls = HashMap::<_, Vec<_>>::new();
    let entry_points = valid.module.entry_points.iter().map(|entry| &entry.function);
    for caller in valid.module.functions.iter().map(|(_, function)| function).chain(entry_points) {
        visit_statements(&caller.body, &mut |statement, span| {
            if let Statement::Call { function, .. } = *statement {
                calls.entry(function).or_default().extend(span.to_range().map(|range| range.start));
            }
        });
    }
    calls
}

/// The bytes between the braces of a function. naga keeps no span for an entry point.
fn find_body(code: &str, name: &str) -> Range<usize> {
    let (declarations, _) = list_declarations(code);
    let (_, name) = declarations.into_iter().find(|it| *it == ("fn", name)).expect("naga has parsed this function");
    let (start, mut depth) = (locate_slice(code, name).end, 0);
    let length = code[start..].find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        character == '}' && depth == 0
    });
    start + code[start..].find('{').map_or(0, |brace| brace + 1)..start + length.unwrap_or(0)
}

/// Maps the offset of each `]` in comment-free text to that of its `[`.
fn match_brackets(code: &str) -> HashMap<usize, usize> {
    let (mut open, mut pairs) = (Vec::new(), HashMap::new());
    for (offset, bracket) in code.match_indices(['[', ']']) {
        if bracket == "[" { open.push(offset) } else { pairs.extend(open.pop().map(|opening| (offset, opening))) }
    }
    pairs
}

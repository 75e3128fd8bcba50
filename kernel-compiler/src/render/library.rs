//! The functions and filters that kernelc adds to Tera, and those that it replaces because their results can be far
//! larger than their arguments. These pay the budget before they allocate.

use std::sync::Arc;

use tera::{ArgFromValue, Error, Kwargs, State, Tera, TeraResult, Value};

use super::{
    budget::{Budget, MAX_STEPS, SCAN_BYTES, VALUE_BYTES, measure_value, size},
    meters,
};

/// Starts the message of a template's own `throw`, to tell it from Tera's.
pub(super) const THROWN: char = '\u{e003}';

/// Starts the message of `one_of`, which is reported at the component's caller.
pub(super) const INVALID_CHOICE: char = '\u{e004}';

/// The functions that only rewritten text may call.
pub(super) const INTERNAL_FUNCTIONS: [&str; 4] = ["_enter", "_include", "_leave", "_step"];

/// A tag that ends the call that [`format_enter_guard`] began.
pub(super) const LEAVE_GUARD: &str = "{{ _leave() }}";

type Function = fn(&Budget, &Kwargs) -> TeraResult<Value>;
type Filter = fn(&Budget, Value, &Kwargs) -> TeraResult<Value>;

pub(super) fn install(tera: &mut Tera, budget: &Arc<Budget>) {
    let functions: [(_, Function); 6] = [
        ("_enter", enter_call),
        ("_leave", leave_call),
        ("_step", step),
        ("binding", binding),
        ("range", range),
        ("throw", throw),
    ];
    for (name, function) in functions {
        let budget = budget.clone();
        tera.register_function(name, move |arguments: Kwargs, _: &State| function(&budget, &arguments));
    }
    let filters: [(_, Filter); 11] = [
        (meters::SIZE, |budget, value, _| budget.spend(0, size(&value)).map(|()| value)),
        (meters::COMPARED, |budget, value, _| budget.spend(0, measure_value(&value, SCAN_BYTES)).map(|()| value)),
        (meters::ITERATED, charge_loop_start),
        (meters::ITERATIONS, charge_iterations),
        (meters::SUBSCRIPTED, charge_subscript),
        ("indent", |_, _, _| Err(Error::message("rendered text is indented by its brackets; remove `indent`"))),
        ("join", join),
        ("one_of", check_choice),
        ("replace", replace),
        ("split", split),
        ("unique", unique),
    ];
    for (name, filter) in filters {
        let budget = budget.clone();
        tera.register_filter(name, move |value: Value, arguments: Kwargs, _: &State| {
            filter(&budget, value, &arguments)
        });
    }
}

/// A tag that renders nothing and pays for one step over `bytes` of template, and for the variables named.
pub(super) fn guard(bytes: usize, variables: &[&str]) -> String {
    format_guard("_step", bytes, variables)
}

/// As [`guard`], at the start of an include, a block or a component, whose depth is counted too.
pub(super) fn format_enter_guard(bytes: usize, variables: &[&str]) -> String {
    format_guard("_enter", bytes, variables)
}

fn format_guard(function: &str, bytes: usize, variables: &[&str]) -> String {
    let values = if variables.is_empty() { String::new() } else { format!(", values=[{}]", variables.join(", ")) };
    format!("{{{{ {function}(bytes={bytes}{values}) }}}}")
}

fn step(budget: &Budget, arguments: &Kwargs) -> TeraResult<Value> {
    let values = arguments.get::<Value>("values")?.as_ref().map_or(0, size);
    budget.spend(1, arguments.must_get::<usize>("bytes")? + values).map(|()| "".into())
}

fn enter_call(budget: &Budget, arguments: &Kwargs) -> TeraResult<Value> {
    budget.enter_call()?;
    step(budget, arguments)
}

fn leave_call(budget: &Budget, _: &Kwargs) -> TeraResult<Value> {
    budget.leave_call();
    Ok("".into())
}

/// Tera copies a map's entries, and counts a string's characters, before the first iteration.
fn charge_loop_start(budget: &Budget, sequence: Value, _: &Kwargs) -> TeraResult<Value> {
    let bytes = sequence.as_map().map_or(0, |map| map.len() * SCAN_BYTES) + sequence.as_str().map_or(0, str::len);
    budget.spend(0, bytes).map(|()| sequence)
}

fn charge_iterations(budget: &Budget, sequence: Value, arguments: &Kwargs) -> TeraResult<Value> {
    let count = sequence.len().unwrap_or(0);
    budget.spend(count, count.saturating_mul(arguments.must_get("bytes")?)).map(|()| sequence)
}

/// Tera decodes all of a string for any subscript, and copies an array's elements for a slice.
fn charge_subscript(budget: &Budget, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
    let base = arguments.get::<Value>("base")?.unwrap_or_else(Value::none);
    let copied_count = if arguments.must_get("is_slice")? { base.as_array().map_or(0, <[_]>::len) } else { 0 };
    budget.spend(0, copied_count * SCAN_BYTES + base.as_str().map_or(0, str::len) * size_of::<char>()).map(|()| value)
}

fn binding(budget: &Budget, _: &Kwargs) -> TeraResult<Value> {
    Ok(format!("@group(0) @binding({})", budget.next_binding()).into())
}

fn throw(_: &Budget, arguments: &Kwargs) -> TeraResult<Value> {
    Err(Error::message(format!("{THROWN}{}", arguments.must_get::<&str>("message")?)))
}

fn range(budget: &Budget, arguments: &Kwargs) -> TeraResult<Value> {
    let (start, end) = (arguments.get::<i64>("start")?.unwrap_or(0), arguments.must_get::<i64>("end")?);
    let step = arguments.get::<i64>("step_by")?.unwrap_or(1);
    if step == 0 {
        return Err(Error::message("the `step_by` of a `range` cannot be 0"));
    }
    let length = if (start < end) == (step > 0) { end.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    if length > MAX_STEPS as u64 {
        return Err(Error::message(format!("a `range` may have at most {MAX_STEPS} elements")));
    }
    budget.spend(1, length as usize * VALUE_BYTES)?;
    Ok(Vec::from_iter((0..length).map(|index| i128::from(start) + i128::from(index) * i128::from(step))).into())
}

fn join(budget: &Budget, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
    let (parts, separator) = (<&[Value]>::from_value(&value)?, arguments.get::<&str>("sep")?.unwrap_or_default());
    budget.spend(0, parts.len().saturating_mul(separator.len()))?;
    Ok(Vec::from_iter(parts.iter().map(Value::to_string)).join(separator).into())
}

fn check_choice(budget: &Budget, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
    let choices = arguments.must_get::<Value>("values")?;
    budget.spend(0, size(&choices))?;
    let choices = choices.as_array().ok_or_else(|| Error::message("the `values` of `one_of` must be an array"))?;
    if choices.contains(&value) {
        return Ok(value);
    }
    let choices = Vec::from_iter(choices.iter().map(format_literal)).join(", ");
    Err(Error::message(format!("{INVALID_CHOICE}{} is not one of {choices}", format_literal(&value))))
}

/// Quotes a string, so that `"1"` differs from `1`.
fn format_literal(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| format!("{text:?}"))
}

fn replace(budget: &Budget, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
    let (text, from) = (<&str>::from_value(&value)?, arguments.must_get::<&str>("from")?);
    let to = arguments.must_get::<&str>("to")?;
    budget.spend(0, text.matches(from).count().saturating_mul(to.len()))?;
    Ok(text.replace(from, to).into())
}

fn split(budget: &Budget, value: Value, arguments: &Kwargs) -> TeraResult<Value> {
    let parts = <&str>::from_value(&value)?.split(arguments.must_get::<&str>("pat")?);
    budget.spend(0, parts.clone().count().saturating_mul(VALUE_BYTES))?;
    Ok(Vec::from_iter(parts.map(Value::from)).into())
}

/// Each element is compared with all before it.
fn unique(budget: &Budget, value: Value, _: &Kwargs) -> TeraResult<Value> {
    let all = <&[Value]>::from_value(&value)?;
    budget.spend(0, all.len().saturating_mul(size(&value)))?;
    let firsts = all.iter().enumerate().filter(|&(index, element)| !all[..index].contains(element));
    Ok(Vec::from_iter(firsts.map(|(_, element)| element.clone())).into())
}

//! Makes a failing case smaller, by leaving out runs of the items of each list in its JSON.

use serde_json::Value;

/// Offers smaller and smaller cases. Its user plays each, and [keeps](Self::keep) those that still
/// fail. It ends when no single item of any list can go, or when its budget is spent.
pub(crate) struct Shrinker {
    smallest: Value,
    /// The list being cut, counted in the order in which the lists open.
    list: usize,
    /// The run of that list that was left out last. `None` begins the list.
    cut: Option<Cut>,
    /// Whether this pass over the lists has kept a candidate.
    has_shrunk: bool,
    trials_left: usize,
    /// The time that a trial takes grows with its size.
    bytes_left: usize,
}

#[derive(Clone, Copy)]
struct Cut {
    start: usize,
    width: usize,
}

const BYTES: usize = 8 << 20;

impl Shrinker {
    pub(crate) fn new(failing: Value, trials: usize) -> Self {
        Self {
            smallest: failing,
            list: 0,
            cut: None,
            has_shrunk: false,
            trials_left: trials,
            bytes_left: BYTES,
        }
    }

    pub(crate) fn candidate(&mut self) -> Option<Value> {
        self.trials_left = self.trials_left.checked_sub(1)?;
        let mut candidate = self.smallest.clone();
        loop {
            let Some(items) = nth_list(&mut candidate, &mut self.list.clone()) else {
                if !std::mem::take(&mut self.has_shrunk) {
                    return None;
                }
                self.list = 0;
                continue;
            };
            self.cut = next_cut(self.cut, items.len());
            let Some(Cut { start, width }) = self.cut else {
                self.list += 1;
                continue;
            };
            items.drain(start..items.len().min(start + width));
            self.bytes_left = self.bytes_left.checked_sub(candidate.to_string().len())?;
            return Some(candidate);
        }
    }

    /// Takes the last candidate as the case to go on from.
    pub(crate) fn keep(&mut self, candidate: Value) {
        self.smallest = candidate;
        self.has_shrunk = true;
    }

    pub(crate) fn smallest(self) -> Value {
        self.smallest
    }
}

/// Runs go from the end of a list to its start, so a cut that is kept moves no later one. Then
/// their width halves.
fn next_cut(last: Option<Cut>, length: usize) -> Option<Cut> {
    let width = match last {
        Some(Cut { start, width }) if start > 0 => {
            return Some(Cut { start: start - width, width });
        }
        Some(Cut { width, .. }) => width.min(length.next_power_of_two()) / 2,
        None => length.next_power_of_two(),
    };
    if width == 0 || length == 0 {
        return None;
    }
    Some(Cut { start: (length - 1) / width * width, width })
}

/// The list that opens after `skip` others.
fn nth_list<'a>(value: &'a mut Value, skip: &mut usize) -> Option<&'a mut Vec<Value>> {
    match value {
        Value::Array(items) => {
            if *skip == 0 {
                return Some(items);
            }
            *skip -= 1;
            items.iter_mut().find_map(|item| nth_list(item, skip))
        }
        Value::Object(fields) => fields.values_mut().find_map(|field| nth_list(field, skip)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shrink(failing: Value, trials: usize, fails: impl Fn(&str) -> bool) -> Value {
        let mut shrinker = Shrinker::new(failing, trials);
        while let Some(candidate) = shrinker.candidate() {
            if fails(&candidate.to_string()) {
                shrinker.keep(candidate);
            }
        }
        shrinker.smallest()
    }

    #[test]
    fn only_what_the_failure_needs_is_left_at_any_depth() {
        let steps = Vec::from_iter((100..300).map(|step| json!({ "adds": [step, -1, -2] })));
        let needs_two = |text: &str| text.contains("117") && text.contains("260");
        let smallest = shrink(json!({ "topics": [1, 2], "steps": steps }), 200, needs_two);
        assert_eq!(
            smallest,
            json!({ "topics": [], "steps": [{ "adds": [117] }, { "adds": [260] }] })
        );
    }

    #[test]
    fn a_spent_budget_leaves_a_case_that_still_fails() {
        let smallest = shrink(json!([1, 2, 3, 4, 5, 6, 7, 8]), 2, |text| text.contains('1'));
        assert_eq!(smallest, json!([1, 2, 3, 4]));
    }
}

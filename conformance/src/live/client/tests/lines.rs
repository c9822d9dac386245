//! The lines of the protocol, as Go writes them.

use serde_json::{Value, json};

use super::{PATIENCE, liar, trial};
use crate::areas::client_protocol::{Report, View};
use crate::harness::json::parse;

/// Replaces each field that holds a zero value by null, or else leaves it out.
fn like_go(value: &mut Value, omits: bool) {
    let zeros = [json!(0), json!(""), json!(false), json!([]), Value::Null];
    match value {
        Value::Object(fields) => {
            for field in fields.values_mut() {
                like_go(field, omits);
                if zeros.contains(field) {
                    field.take();
                }
            }
            fields.retain(|_, field| !omits || !field.is_null());
        }
        Value::Array(items) => {
            for item in items {
                like_go(item, omits);
            }
        }
        _ => {}
    }
}

#[test]
fn zero_values_may_be_left_out_or_null_in_both_directions() {
    for (id, omits) in [("guard-passes-an-empty-value", true), ("callback-hears-of-joining", false)]
    {
        let mut go = liar(|mut line, link| {
            // A guard is a choice between two forms, and has no zero value.
            let guard = line.pointer("/action/guard").cloned();
            like_go(&mut line, omits);
            if let Some(guard) = guard {
                line["action"]["guard"] = guard;
            }
            let mut answer = link.exchange(line)?;
            like_go(&mut answer, omits);
            Ok(answer)
        });
        assert_eq!(trial(id, PATIENCE).judge(&mut go), Ok(()), "{id}");
    }
}

#[test]
fn a_text_that_was_not_set_reads_as_absent() {
    let answer = json!({ "standing": "", "authenticator": "", "invited_by": "", "reports": [{ "old": "", "new": "s" }] });
    let mut view: View = parse("answer", &answer).unwrap();
    view.normalize();
    let joining = Report { old: None, new: Some("s".into()), catch_up: false, overlaps: false };
    assert_eq!(view, View { reports: vec![joining], ..View::default() });
}

//! Writes a schedule in Apalache's Informal Trace Format (its ADR-015).

use serde_json::{Map, Value, json};

use super::render::Exhibit;
use crate::check::{ACTION, MIXED, Origin, VERSION};
use crate::define::{Datum, Variable, by_key, identifier};

pub(crate) fn write(exhibit @ Exhibit { trace, .. }: &Exhibit) -> String {
    let detail = &trace.detail;
    let mut origin = Origin {
        version: VERSION,
        model: detail.model.into(),
        design: detail.design.into(),
        scenario: trace.scenario.into(),
        property: exhibit.property.into(),
        expression: exhibit.expression.map(String::from),
        bounds: by_key(&detail.bounds),
        switches: by_key(&detail.switches),
        members: detail.own_designs.clone(),
        others: None,
    };
    if !origin.members.is_empty() {
        origin.design = MIXED.into();
        origin.others = Some(detail.design.into());
    }

    let variables = &detail.views[0].0;
    let mut types = Map::<String, Value>::new();
    for variable in variables {
        let name = match variable.datum {
            Datum::Flag(_) => "Bool",
            Datum::Number(_) => "Int",
            Datum::Text(_) => "Str",
            Datum::List(_) => "Seq(Str)",
        };
        types.insert(name_of(variable), name.into());
    }
    types.insert(ACTION.into(), "Str".into());

    let mut states = Vec::new();
    for (index, view) in detail.views.iter().enumerate() {
        let mut state = json!({ "#meta": { "index": index }, ACTION: "init" });
        if let Some(step) = index.checked_sub(1) {
            state["#meta"]["step"] = trace.steps[step].clone().into();
            state[ACTION] = detail.actions[step].clone().into();
        }
        for variable in variables {
            state[name_of(variable)] = match view.get(variable) {
                Some(Datum::Flag(is_true)) => json!(is_true),
                Some(Datum::Number(number)) => json!({ "#bigint": number.to_string() }),
                Some(Datum::Text(text)) => json!(text),
                Some(Datum::List(items)) => json!(items),
                None => json!({ "#unserializable": "absent" }),
            };
        }
        states.push(state);
    }

    let mut file = json!({
        "#meta": {
            "format": "ITF",
            "format-description": "https://apalache-mc.org/docs/adr/015adr-trace.html",
            "source": format!("lockstep {}", detail.model),
            "description": format!("{}. {}", exhibit.title, exhibit.claim),
            "varTypes": types,
            "lockstep": origin,
        },
        "vars": types.keys().collect::<Vec<_>>(),
        "states": states,
    });
    if let Some(first) = trace.repeats_from {
        file["loop"] = first.into();
    }
    format!("{file:#}\n")
}

/// "Alice" and "commits applied" give `alice_commits_applied`.
fn name_of(Variable { party, name, .. }: &Variable) -> String {
    identifier(&format!("{party} {name}"))
}

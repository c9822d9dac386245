//! Several client adapters that look like one, with the members dealt to them in turn.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::json::drop_nulls;
use crate::harness::{Adapter, Error, Greeting, Interrupt, Judged, Link, Stop};

pub(super) struct Mixed {
    adapters: Vec<Adapter>,
    /// Whether they have all given the same name.
    are_alike: bool,
    /// The directory that holds those of this case's members. It outlasts a crash, as the deal must.
    case: Option<PathBuf>,
    /// The index of the adapter that has each member, and each call.
    members: HashMap<String, usize>,
    calls: HashMap<u64, usize>,
}

impl Mixed {
    pub(super) fn new(adapters: Vec<Adapter>) -> Self {
        Self {
            adapters,
            are_alike: true,
            case: None,
            members: HashMap::new(),
            calls: HashMap::new(),
        }
    }

    /// The adapter that `line` is for, unless it is for all of them.
    fn addressee(&mut self, line: &Value) -> Option<usize> {
        let call = line["call"].as_u64();
        let Some(member) = line["member"].as_str() else { return self.calls.get(&call?).copied() };
        if let Some(directory) = line["directory"].as_str() {
            let case = Path::new(directory).parent().map(Path::to_owned);
            if case != self.case {
                self.case = case;
                self.members.clear();
                self.calls.clear();
            }
        }
        let next = self.members.len() % self.adapters.len();
        let index = *self.members.entry(member.into()).or_insert(next);
        if let Some(call) = call {
            self.calls.insert(call, index);
        }
        Some(index)
    }

    /// The answer is the first that fails or skips the case, if any does.
    fn tell_all(&mut self, line: &Value) -> Judged<Value> {
        for adapter in &mut self.adapters {
            let mut answer = adapter.link().exchange(line.clone())?;
            drop_nulls(&mut answer, &[]);
            let objects = ["failed", "unsupported"].map(|field| answer.get(field));
            if !answer.is_object() || objects.into_iter().flatten().any(|why| why != "") {
                return Ok(answer);
            }
        }
        Ok(json!({}))
    }
}

impl Link for Mixed {
    /// Together they support what each of them does.
    fn greet(&mut self) -> Result<Judged<Greeting>, Error> {
        let mut together: Option<Greeting> = None;
        for adapter in &mut self.adapters {
            let greeting = match adapter.greet()? {
                Ok(greeting) => greeting,
                Err(stop) => return Ok(Err(stop)),
            };
            match &mut together {
                Some(together) => {
                    if together.name != greeting.name {
                        self.are_alike = false;
                        together.name = format!("{} beside {}", together.name, greeting.name);
                    }
                    together.supports.retain(|feature| greeting.supports.contains(feature));
                }
                None => together = Some(greeting),
            }
        }
        Ok(together.ok_or_else(|| Stop::failed("there is no adapter")))
    }

    fn exchange(&mut self, line: Value) -> Judged<Value> {
        let Some(index) = self.addressee(&line) else { return self.tell_all(&line) };
        let mut answer = self.adapters[index].link().exchange(line)?;
        // Each adapter spells it in its own way, if at all. The messages that cross still show a fork.
        if !self.are_alike
            && let Some(view) = answer.as_object_mut()
        {
            view.remove("authenticator");
        }
        Ok(answer)
    }

    fn reset(&mut self) {
        for adapter in &mut self.adapters {
            adapter.link().reset();
        }
    }

    fn heed(&mut self, interrupt: Interrupt) {
        for adapter in &mut self.adapters {
            adapter.link().heed(interrupt.clone());
        }
    }
}

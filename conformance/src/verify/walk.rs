//! Walks a model in lockstep with the reference implementation.

use lockstep_model::Model;

use crate::areas;
use crate::harness::bridge::Walk;

/// Takes every reachable transition of the sound designs of `model`, at small bounds, in the
/// reference implementation too, and compares what the two show. Seeded long walks then do the same
/// within larger bounds.
///
/// The reference implements only the built-in models, which are known by their names. The walk of
/// any other model compares nothing, and so has no transitions.
pub fn walk(model: &Model) -> Walk {
    match areas::model_named(model.name()) {
        Ok(bridged) => bridged.walk(),
        Err(_) => Walk::default(),
    }
}

#[cfg(test)]
mod tests {
    use lockstep_model::define::Definition;
    use lockstep_model::models::{
        backend, callbacks, components as registry, connection, intents, membership,
        subscribe as seam,
    };

    use super::*;
    use crate::harness::bridge::{self, Bridge};

    /// Each design is walked only in the scenario that shows its mistake.
    fn undetected<P: Bridge>(mut definition: Definition<P>) -> Vec<&'static str> {
        let scenarios = std::mem::take(&mut definition.scenarios);
        definition.deep.clear();
        definition.wide.clear();
        let mut undetected = Vec::new();
        for design in definition.designs.clone() {
            let Some((_, shown_in)) = design.breaks.filter(|_| design.has_vector) else {
                continue;
            };
            definition.scenarios = scenarios.clone();
            definition.scenarios.retain(|scenario| scenario.name == shown_in);
            if bridge::walk::walk(&definition, &definition.switches(&design)).divergence.is_none() {
                undetected.push(design.name);
            }
        }
        undetected
    }

    #[test]
    fn the_walk_tells_the_reference_from_every_faulty_design() {
        assert_eq!(undetected(intents::intents()), [""; 0]);
        assert_eq!(undetected(intents::guard()), [""; 0]);
        assert_eq!(undetected(seam::seam()), [""; 0]);
        assert_eq!(undetected(registry::registry()), [""; 0]);
        assert_eq!(undetected(callbacks::callbacks()), [""; 0]);
        assert_eq!(undetected(connection::connection()), [""; 0]);
        assert_eq!(undetected(membership::membership()), [""; 0]);
        assert_eq!(undetected(backend::backend()), [""; 0]);
    }

    #[test]
    fn a_model_of_ones_own_has_nothing_to_walk() {
        let mut definition = intents::intents();
        definition.name = "mine";
        let walk = walk(&Model::new(definition));
        assert!(walk.transitions == 0 && walk.divergence.is_none(), "{walk:?}");
    }

    #[test]
    fn every_built_in_model_has_a_bridge_and_a_vector_file() {
        let files = areas::vector_files();
        for model in lockstep_model::models() {
            let name = areas::model_named(model.name()).unwrap().name();
            assert!(
                files.iter().any(|file| file.name == format!("generated/{name}.jsonl")),
                "{name}"
            );
        }
    }
}

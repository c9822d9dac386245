//! Plays vectors to an adapter.

use crate::harness::{Adapter, CaseResult, Error, Greeting, Judged, Report, Stop};
use crate::vectors::{Vector, Vectors};

/// Plays every case, and tells `progress` each result. Whatever an adapter does wrong fails a case
/// and no more; the only error is a command that cannot be run at all.
pub fn run(
    vectors: &Vectors,
    adapter: &mut Adapter,
    mut progress: impl FnMut(&CaseResult),
) -> Result<Report, Error> {
    let greeting = adapter.greet()?;
    let mut cases = Vec::new();
    for vector in vectors.iter() {
        let judged = play(vector, adapter, &greeting);
        let result = CaseResult::new(vector.id(), vector.requirements(), judged);
        progress(&result);
        cases.push(result);
    }
    let name = greeting.map_or("the adapter".into(), |greeting| greeting.name);
    Ok(Report { left_out: vectors.left_out.clone(), ..Report::new(name, cases) })
}

fn play(vector: &Vector, adapter: &mut Adapter, greeting: &Judged<Greeting>) -> Judged {
    greeting.as_ref().map_err(Stop::clone)?.check_supports(vector.case.needs())?;
    vector.case.play(vector.level(), adapter.link())
}

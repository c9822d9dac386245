//! Random schedules: Updates race bursts of publishes, on a few topics and two streams.

use fastrand::Rng;
use futures_util::future::join_all;

use super::streams::flush;
use crate::harness::Judged;
use crate::harness::random::{one_in, pick};
use crate::live::backend::envelopes::{Group, groups};
use crate::live::backend::rig::{Rig, accepted};

const STEPS: u32 = 16;

pub(super) async fn play(rig: &mut Rig, mut rng: Rng) -> Judged {
    let [sentinel, all @ ..]: [Group; 4] = groups();
    let mut calls = [rig.subscribe().await?, rig.subscribe().await?];
    // All the Updates of a stream fit in its burst.
    for _ in 0..STEPS.min(rig.limits.max_update_burst - 1) {
        let call = &mut calls[usize::from(rng.bool())];
        let group = pick(&mut rng, &all);
        match rng.u32(..4) {
            0 => call.update(&[], &[group.topic]),
            1 => call.settle(rig).await?,
            _ => {
                let ids = rig.above(&group.topic, 0);
                let cursor = ids.get(rng.u32(..6) as usize).map_or(0, |id| id.0);
                call.add(&[group.above(cursor)]);
            }
        }
        if one_in(&mut rng, 3) {
            continue;
        }
        let requests: Vec<_> =
            (0..rng.u32(1..=3)).map(|_| [(); 2].map(|()| pick(&mut rng, &all).message())).collect();
        let answers = join_all(requests.iter().map(|request| rig.api.publish(request))).await;
        for (request, answer) in requests.iter().zip(answers) {
            rig.note(request, &accepted(answer, "BKD-11", "a valid publish")?)?;
        }
    }
    for call in &mut calls {
        call.add(&[sentinel.above(0)]);
        flush(rig, call, &sentinel).await?;
    }
    Ok(())
}

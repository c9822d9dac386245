//! Random schedules over the whole API. Updates race bursts of publishes, with duplicates and refusals among them,
//! on topics that share their identifiers. Streams come and go, and every kind of read must agree.

use fastrand::Rng;
use futures_util::future::join_all;
use lockstep_reference::backend::{Kind, Mark};
use lockstep_reference::wire::backend::ClientEnvelope;
use tonic::Code;

use super::isolation::flush;
use crate::harness::Judged;
use crate::harness::random::{one_in, pick};
use crate::live::backend::envelopes::{Group, groups, welcome};
use crate::live::backend::rig::{Rig, accepted, refused};

const STEPS: u32 = 16;

struct Schedule<'a> {
    rig: &'a mut Rig,
    rng: Rng,
    groups: [Group; 2],
    published: Vec<ClientEnvelope>,
}

pub(super) async fn play(rig: &mut Rig, rng: Rng) -> Judged {
    let mut calls = [rig.subscribe().await?, rig.subscribe().await?];
    // All the Updates of a stream fit in its burst.
    let steps = STEPS.min(rig.limits.max_update_burst - 1);
    let mut schedule = Schedule { rig, rng, groups: groups(), published: Vec::new() };
    for _ in 0..steps {
        let call = &mut calls[usize::from(schedule.rng.bool())];
        let mark = schedule.mark();
        match schedule.rng.u32(..12) {
            0..2 => call.update(&[], &[mark.topic]),
            2 => call.settle(schedule.rig).await?,
            3 => *call = schedule.rig.subscribe().await?,
            4 | 5 => schedule.query().await?,
            6 => schedule.rig.await_replica(&[mark.topic]).await?,
            _ => call.add(&[mark]),
        }
        match schedule.rng.u32(..8) {
            0 => schedule.publish_in_vain().await?,
            1 | 2 => {}
            _ => schedule.publish().await?,
        }
    }
    let sentinel = Group::fresh();
    for call in &mut calls {
        call.add(&[sentinel.above(0)]);
        flush(schedule.rig, call, &sentinel).await?;
    }
    schedule.query().await
}

impl Schedule<'_> {
    /// Any topic, from its start or from one of its first envelopes.
    fn mark(&mut self) -> Mark {
        let kind = pick(&mut self.rng, &[Kind::Group, Kind::Welcome]);
        let topic = kind.topic(&pick(&mut self.rng, &self.groups).key.id());
        let id = self.rig.above(&topic, 0).get(self.rng.u32(..6) as usize).map_or(0, |id| id.0);
        Mark { id: if one_in(&mut self.rng, 3) { 0 } else { id }, topic }
    }

    fn envelope(&mut self) -> ClientEnvelope {
        let group = pick(&mut self.rng, &self.groups);
        let envelope = match self.rng.u32(..5) {
            0 if !self.published.is_empty() => pick(&mut self.rng, &self.published),
            0..3 => group.message(),
            _ => welcome(&group.key.id()),
        };
        self.published.push(envelope.clone());
        envelope
    }

    async fn publish(&mut self) -> Judged {
        let requests: Vec<_> =
            (0..self.rng.u32(1..=3)).map(|_| [self.envelope(), self.envelope()]).collect();
        let answers = join_all(requests.iter().map(|request| self.rig.api.publish(request))).await;
        for (request, answer) in requests.iter().zip(answers) {
            self.rig.note(request, &accepted(answer, "BKD-11", "a valid publish")?)?;
        }
        Ok(())
    }

    /// Its valid envelope may be published again later, and must then be stored.
    async fn publish_in_vain(&mut self) -> Judged {
        let request = [self.envelope(), ClientEnvelope::default()];
        let answer = self.rig.api.publish(&request).await;
        refused(answer, Code::InvalidArgument, "BKD-11", "an envelope without a payload").map(drop)
    }

    async fn query(&mut self) -> Judged {
        let cursors = (0..self.rng.u32(1..=4)).map(|_| self.mark()).collect();
        self.rig.read_all(cursors, pick(&mut self.rng, &[2, 5, 100]), "BKD-14").await.map(drop)
    }
}

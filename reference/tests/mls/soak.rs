//! Five members increment one counter, through lost requests, lost replies, split batches and
//! restarts. `LOCKSTEP_SOAK_WRITES` and `LOCKSTEP_SOAK_SEED` change the length and the schedule.

use std::sync::{Arc, Mutex};

use lockstep_reference::mls::{Options, Outcome, Request};

use crate::{Network, app_data, assert_agree, increment};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

#[tokio::test]
async fn the_counter_equals_the_writes_reported_as_applied() {
    let (writes, seed) = (setting("LOCKSTEP_SOAK_WRITES", 60), setting("LOCKSTEP_SOAK_SEED", 1));
    // The test harness shows this if the test fails.
    println!("LOCKSTEP_SOAK_SEED={seed}");
    let (network, directory) = (Network::start().await, tempfile::tempdir().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);

    // The source of faults while there are any, and the lost requests, split batches and lost replies.
    let faults = Arc::new(Mutex::new((None::<fastrand::Rng>, [0_u64; 3])));
    let options = |member: usize| {
        let (mut options, faults) = (Options::default(), faults.clone());
        options.database = Some(directory.path().join(member.to_string()));
        options.lose = Some(Arc::new(move |envelopes| {
            let (random, counts) = &mut *faults.lock().unwrap();
            let random = random.as_mut()?;
            let arriving = (random.u8(..3) == 0).then(|| random.usize(..=envelopes))?;
            counts[if arriving == envelopes { 2 } else { arriving }] += 1;
            Some(arriving)
        }));
        options
    };
    let mut groups = vec![network.open(options(0)).create_group().unwrap()];
    for member in 1..5 {
        groups.push(network.invite(&groups[0], options(member)).await);
    }
    faults.lock().unwrap().0 = Some(random.fork());

    let (mut outcomes, mut restarts) = (Vec::new(), 0);
    while (outcomes.len() as u64) < writes {
        let member = random.usize(..groups.len());
        let group = &groups[member];
        match random.u8(..12) {
            0..=3 => outcomes.push((member, group.run(increment(group)).await.unwrap())),
            4 => outcomes.push((member, group.queue(increment(group)).await.unwrap())),
            // Only an unguarded write travels as two envelopes, which can be split.
            5 | 6 => _ = group.run(Request::name(outcomes.len().to_string())).await.unwrap(),
            7 => {
                let id = groups.remove(member).id();
                groups.insert(member, network.open(options(member)).group(id).unwrap());
                restarts += 1;
            }
            _ => _ = group.sync().await,
        }
    }

    let (_, counts) = std::mem::take(&mut *faults.lock().unwrap());
    let mut applied = 0;
    for (member, mut outcome) in outcomes {
        if let Outcome::Unknown(ticket) = outcome {
            outcome = groups[member].client().wait(ticket).await.unwrap();
        }
        assert!(matches!(outcome, Outcome::Applied | Outcome::Superseded { .. }), "{outcome:?}");
        applied += u64::from(outcome == Outcome::Applied);
    }
    assert_agree(&Vec::from_iter(&groups)).await;
    println!(
        "{applied} of {writes} applied; {restarts} restarts; lost, split, unanswered: {counts:?}"
    );
    assert_eq!(app_data(&groups[0]), Some(applied.to_string()));
    assert!(
        applied > 0 && applied < writes && restarts > 0 && !counts.contains(&0),
        "too short a run"
    );
}

//! Appends: ids, repeats and atomicity.

use std::sync::Arc;

use lockstep_reference::node::store::{Draft, Filter, Store, StoreError};
use lockstep_reference::subscribe::{Binding, Cursor, Envelope, Topic};
use sha2::{Digest, Sha256};
use tokio::task::JoinSet;

use crate::harness::*;

on_every_store!(
    ids_count_from_one_in_each_sequence_and_binding,
    repeats_are_dropped_and_take_no_id,
    racing_repeats_are_stored_once,
    a_batch_that_fails_leaves_nothing,
    racing_appends_become_visible_in_order,
    the_longest_and_shortest_values_come_back,
);

async fn ids_count_from_one_in_each_sequence_and_binding(place: &Place) {
    let (store, _feed) = place.open().await;
    assert_eq!(store.ceiling(Binding::D14n).await, Ok(Cursor::default()));

    let first = append(&store, 0, [draft(1), draft(2)]).await;
    assert_eq!(first, [envelope(1, 0, 1), envelope(2, 0, 2)]);
    assert_eq!(append(&store, 0, [draft(1)]).await, [envelope(1, 0, 3)]);
    assert_eq!(append(&store, u32::MAX, [draft(1)]).await, [envelope(1, u32::MAX, 1)]);
    assert_eq!(append(&store, 5, []).await, []);
    let v3 = store.append(Binding::V3, 0, vec![draft(9)]).await;
    assert_eq!(v3, Ok(vec![Some(envelope(9, 0, 1))]));

    assert_eq!(store.ceiling(Binding::D14n).await, Ok(cursor(&[(0, 3), (u32::MAX, 1)])));
    assert_eq!(store.ceiling(Binding::V3).await, Ok(cursor(&[(0, 1)])));
    assert_eq!(stored(&store, 0).await, [envelope(1, 0, 1), envelope(2, 0, 2), envelope(1, 0, 3)]);
}

async fn repeats_are_dropped_and_take_no_id(place: &Place) {
    let (store, _feed) = place.open().await;
    append(&store, 0, [with_digest(1, 1)]).await;

    let drafts = vec![with_digest(1, 1), with_digest(2, 1), with_digest(2, 1), with_digest(1, 2)];
    assert_eq!(
        store.append(Binding::D14n, 0, drafts).await,
        Ok(vec![None, Some(envelope(2, 0, 2)), None, Some(envelope(1, 0, 3))])
    );

    // A repeat is one in every sequence, but not on the other binding.
    assert_eq!(store.append(Binding::D14n, 7, vec![with_digest(1, 1)]).await, Ok(vec![None]));
    assert_eq!(store.ceiling(Binding::D14n).await, Ok(cursor(&[(0, 3)])));
    let v3 = store.append(Binding::V3, 0, vec![with_digest(1, 1)]).await;
    assert_eq!(v3, Ok(vec![Some(envelope(1, 0, 1))]));
}

async fn racing_repeats_are_stored_once(place: &Place) {
    let (store, _feed) = place.open().await;
    let mut writers = JoinSet::new();
    for writer in 0..8 {
        let store = store.clone();
        let mut drafts: Vec<_> = (0..200).map(|digest| with_digest(1, digest)).collect();
        drafts.rotate_left(writer as usize * 25);
        writers.spawn(async move { append(&store, writer % 4, drafts).await.len() });
    }
    assert_eq!(writers.join_all().await.iter().sum::<usize>(), 200);
}

async fn a_batch_that_fails_leaves_nothing(place: &Place) {
    let (store, mut feed) = place.open().await;
    let broken = Draft { seal: Box::new(|_| panic!("cannot seal")), ..draft(1) };
    let error = store.append(Binding::D14n, 0, vec![with_digest(1, 1), broken]).await.unwrap_err();
    assert!(matches!(&error, StoreError::Failed(why) if why.contains("cannot seal")), "{error}");

    assert_eq!(store.ceiling(Binding::D14n).await, Ok(Cursor::default()));
    assert_eq!(append(&store, 0, [with_digest(1, 1)]).await, [envelope(1, 0, 1)]);
    assert_eq!(fed(&mut feed, 1).await, [envelope(1, 0, 1)]);
}

async fn racing_appends_become_visible_in_order(place: &Place) {
    let (store, mut feed) = place.open().await;
    let all = race(std::slice::from_ref(&store)).await;
    assert_eq!(fed(&mut feed, all.len()).await, all);
}

/// Appends to one sequence from eight tasks, and checks meanwhile that every read sees whole
/// batches without a hole (SUB-32). Returns what was acknowledged, by id.
pub(crate) async fn race(stores: &[Arc<dyn Store>]) -> Vec<Envelope> {
    const BATCH: usize = 3;
    let mut writers = JoinSet::new();
    for (writer, store) in (0..8).zip(stores.iter().cloned().cycle()) {
        writers.spawn(async move {
            let mut acknowledged = Vec::new();
            for _ in 0..25 {
                acknowledged.extend(append(&store, 0, [writer; BATCH].map(draft)).await);
            }
            acknowledged
        });
    }

    let mut all = Vec::new();
    while !writers.is_empty() {
        let ceiling = stores[0].ceiling(Binding::D14n).await.unwrap().id(0);
        let seen = stored(&stores[0], 0).await;
        assert!(seen.len() as u64 >= ceiling, "the ceiling is above the visible rows");
        assert!(seen.iter().zip(1..).all(|(row, id)| row.position.id == id), "ids have a hole");
        assert_eq!(seen.len() % BATCH, 0, "part of a batch is visible");
        all.extend(writers.try_join_next().into_iter().flat_map(Result::unwrap));
    }
    all.sort_by_key(|envelope| envelope.position);
    assert_eq!(stored(&stores[0], 0).await, all);
    all
}

async fn the_longest_and_shortest_values_come_back(place: &Place) {
    let (store, mut feed) = place.open().await;
    // PostgreSQL would compress a regular topic until it fitted an index row.
    let noise: Vec<u8> = (0..2000_u32).flat_map(|n| Sha256::digest(n.to_be_bytes())).collect();
    let [long, twin] = [1, 2].map(|end| Topic::new([&noise[..], &[end]].concat()));
    let empty = Topic::new(Vec::new());
    let on = |topic: &Topic, draft| Draft { topic: topic.clone(), ..draft };

    let mut drafts = vec![on(&long, with_digest(0, 1)), on(&twin, with_digest(0, 1))];
    drafts.extend([on(&empty, of_size(0, 0)), of_size(1, 25 * MIB)]);
    drafts.extend((0..50).map(draft).chain([on(&twin, draft(0)), on(&long, draft(0))]));
    let all = append(&store, 0, drafts).await;

    assert_eq!(all.len(), 56);
    assert!(fed(&mut feed, all.len()).await == all);
    for topic in [long, twin, empty] {
        let expected: Vec<_> = all.iter().filter(|row| row.topic == topic).cloned().collect();
        assert!(query(&store, Filter::Topics(vec![topic], Cursor::default())).await == expected);
    }
}

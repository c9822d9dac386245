//! The live feed.

use lockstep_reference::subscribe::Binding;
use tokio::runtime::Handle;

use crate::harness::*;

on_every_store!(
    new_sequences_of_both_bindings_are_fed,
    a_slow_reader_delays_no_append_and_loses_nothing,
    a_cancelled_append_is_fed,
    dropping_the_store_ends_the_feed_and_every_task,
    a_store_works_without_its_feed,
);

async fn new_sequences_of_both_bindings_are_fed(place: &Place) {
    let (store, mut feed) = place.open().await;
    for sequence in [100, 0, u32::MAX, 100] {
        for binding in [Binding::V3, Binding::D14n] {
            let drafts = vec![with_digest(1, 1), draft(2)];
            let appended = store.append(binding, sequence, drafts).await.unwrap();
            let new = appended.into_iter().flatten().collect();
            assert_eq!(feed.recv().await, Some((binding, new)));
        }
    }
}

async fn a_slow_reader_delays_no_append_and_loses_nothing(place: &Place) {
    let (store, mut feed) = place.open().await;
    let mut all = Vec::new();
    for round in 0..20 {
        all.extend(append(&store, round % 2, (0..600).map(draft)).await);
    }
    all.extend(append(&store, 1, (0..9).map(|_| of_size(0, MIB))).await);

    let mut seen = Vec::new();
    while seen.len() < all.len() {
        let page = fed(&mut feed, 1).await;
        assert!(page.len() <= 512);
        assert!(page.iter().map(|row| row.payload.len()).sum::<usize>() < 5 * MIB);
        seen.extend(page);
    }
    // These sorts are stable, so they keep the order within each sequence.
    seen.sort_by_key(|row| row.position.sequence);
    all.sort_by_key(|row| row.position.sequence);
    assert!(seen == all);
}

async fn a_cancelled_append_is_fed(place: &Place) {
    let (store, mut feed) = place.open().await;
    let (draft, mut pause) = pausing(1);
    tokio::select! {
        _ = append(&store, 0, [draft]) => panic!("the append did not pause"),
        () = pause.reached() => {}
    }
    drop(pause);
    assert_eq!(fed(&mut feed, 1).await, [envelope(1, 0, 1)]);
}

async fn dropping_the_store_ends_the_feed_and_every_task(place: &Place) {
    let (store, mut feed) = place.open().await;
    append(&store, 0, [draft(1)]).await;
    fed(&mut feed, 1).await;

    drop(store);
    assert_eq!(feed.recv().await, None);
    while Handle::current().metrics().num_alive_tasks() > 0 {
        tokio::task::yield_now().await;
    }
}

async fn a_store_works_without_its_feed(place: &Place) {
    let (store, _) = place.open().await;
    for id in 1..=10 {
        assert_eq!(append(&store, 0, [draft(1)]).await, [envelope(1, 0, id)]);
    }
}

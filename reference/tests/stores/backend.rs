//! The reads of `xmtp.backend.v1`.

use std::collections::HashMap;

use lockstep_reference::backend::Range;
use lockstep_reference::node::store::{BACKEND_SEQUENCE, Filter, Query};
use lockstep_reference::subscribe::{Binding, Cursor, Envelope};

use crate::harness::*;

on_every_store!(
    heads_and_ids_come_in_the_order_asked,
    a_page_has_a_run_for_each_range_until_it_is_full,
    a_repeat_finds_its_receipt,
    the_binding_v3_sees_none_of_it,
);

async fn heads_and_ids_come_in_the_order_asked(place: &Place) {
    let (store, _feed) = place.open().await;
    append_to_backend(&store, [1, 2, 1, 2, 3].map(draft)).await;
    let log = store.backend().unwrap();
    assert_eq!(log.heads(&[2, 9, 1].map(topic)).await, Ok(vec![4, 0, 3]));

    let cursors = HashMap::from([(topic(1), 0), (topic(2), 2)]);
    assert_eq!(log.ids_above(&cursors, 10).await, Ok(vec![1, 3, 4]));
    assert_eq!(log.ids_above(&cursors, 2).await, Ok(vec![1, 3]));
    assert_eq!(log.ids_above(&HashMap::new(), 2).await, Ok(vec![]));
}

async fn a_page_has_a_run_for_each_range_until_it_is_full(place: &Place) {
    let (store, _feed) = place.open().await;
    append_to_backend(&store, [1, 2, 1, 2, 1].map(|number| of_size(number, 100))).await;
    let log = store.backend().unwrap();
    let ranges = [(2, 0, 4), (9, 0, 9), (1, 1, 5)].map(|(number, after, through)| Range {
        topic: topic(number),
        after,
        through,
    });
    for (bytes, expected) in [
        (1_000, vec![vec![2, 4], vec![], vec![3, 5]]),
        (250, vec![vec![2, 4], vec![], vec![3]]),
        (1, vec![vec![2], vec![]]),
    ] {
        let page = log.page(&ranges, bytes).await.unwrap();
        assert_eq!(Vec::from_iter(page.iter().map(|run| ids(run))), expected);
    }
}

fn ids(envelopes: &[Envelope]) -> Vec<u64> {
    envelopes.iter().map(|envelope| envelope.position.id).collect()
}

async fn a_repeat_finds_its_receipt(place: &Place) {
    let (store, _feed) = place.open().await;
    append_to_backend(&store, [with_digest(1, 7), with_digest(1, 7), with_digest(2, 7)]).await;
    append_to_backend(&store, [with_digest(2, 7), with_digest(1, 8)]).await;
    let log = store.backend().unwrap();
    let repeats =
        [(1, 8), (1, 7), (2, 7), (1, 7)].map(|(number, digest)| (topic(number), [digest; 32]));
    assert_eq!(log.receipts(&repeats).await, Ok(vec![3, 1, 2, 1]));
    assert!(log.receipts(&[(topic(2), [8; 32])]).await.is_err());
}

async fn the_binding_v3_sees_none_of_it(place: &Place) {
    let (store, mut feed) = place.open().await;
    append_to_backend(&store, [with_digest(1, 7)]).await;
    let (binding, fed) = in_time(feed.recv()).await.unwrap();
    assert_eq!((binding, fed[0].position), (Binding::V3, at(BACKEND_SEQUENCE, 1)));
    assert_eq!(store.ceiling(Binding::V3).await, Ok(Cursor::default()));

    // The same topic and digest are no repeat there.
    store.append(Binding::V3, 0, vec![with_digest(1, 7)]).await.unwrap();
    let query =
        Query { filter: Filter::Topics(vec![topic(1)], Cursor::default()), limit: 9, bytes: 999 };
    assert_eq!(store.query(Binding::V3, query).await, Ok(vec![envelope(1, 0, 1)]));
}

//! Reads outside a wave.

use lockstep_reference::node::store::{Filter, Query};
use lockstep_reference::subscribe::{Binding, Cursor};

use crate::harness::*;

on_every_store!(each_filter_selects_its_rows, a_query_stops_at_either_limit);

async fn each_filter_selects_its_rows(place: &Place) {
    let (store, _feed) = place.open().await;
    append(&store, 7, [1, 2, 1, 3].map(draft)).await;
    append(&store, 2, [2, 1].map(draft)).await;
    store.append(Binding::V3, 7, vec![draft(1)]).await.unwrap();

    let topics = |numbers: &[u64], from| {
        Filter::Topics(numbers.iter().copied().map(topic).collect(), cursor(from))
    };
    let sequences = |numbers: &[u32], from| Filter::Sequences(numbers.to_vec(), cursor(from));
    let cases = [
        (topics(&[3, 1, 1], &[(7, 1)]), vec![(1, 2, 2), (1, 7, 3), (3, 7, 4)]),
        (topics(&[2], &[(2, u64::MAX)]), vec![(2, 7, 2)]),
        (topics(&[], &[]), vec![]),
        (sequences(&[7, 2, 7, 9], &[(7, 3)]), vec![(2, 2, 1), (1, 2, 2), (3, 7, 4)]),
        (sequences(&[7], &[(7, 1 << 63)]), vec![]),
        (Filter::Before(topic(1), at(7, u64::MAX)), vec![(1, 7, 3), (1, 7, 1)]),
        (Filter::Before(topic(1), at(7, 3)), vec![(1, 7, 1)]),
        (Filter::Before(topic(1), at(7, 0)), vec![]),
    ];
    for (filter, rows) in cases {
        let expected: Vec<_> =
            rows.into_iter().map(|(topic, sequence, id)| envelope(topic, sequence, id)).collect();
        assert_eq!(query(&store, filter.clone()).await, expected, "{filter:?}");
    }
}

async fn a_query_stops_at_either_limit(place: &Place) {
    let (store, _feed) = place.open().await;
    append(&store, 0, (0..2).map(|_| of_size(1, 10))).await;
    append(&store, 1, (0..5).map(|_| of_size(1, 10))).await;

    for filter in [
        Filter::Topics(vec![topic(1)], Cursor::default()),
        Filter::Sequences(vec![0, 1], Cursor::default()),
        Filter::Before(topic(1), at(1, u64::MAX)),
    ] {
        let all = query(&store, filter.clone()).await;
        for (limit, bytes, rows) in [(0, 99, 0), (3, 99, 3), (9, 0, 1), (9, 30, 3), (9, 31, 4)] {
            let query = Query { filter: filter.clone(), limit, bytes };
            let found = store.query(Binding::D14n, query.clone()).await.unwrap();
            assert_eq!(found, all[..rows], "{query:?}");
        }
    }
}

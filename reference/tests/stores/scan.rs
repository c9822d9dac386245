//! The pages of a wave, checked against `Scan::selects`.

use std::sync::Arc;
use std::time::Duration;

use lockstep_reference::node::store::Store;
use lockstep_reference::subscribe::*;

use crate::harness::*;

on_every_store!(
    waves_of_every_width_get_the_rows_that_they_select,
    a_ceiling_may_be_any_number,
    pages_are_bounded_in_bytes,
);

async fn waves_of_every_width_get_the_rows_that_they_select(place: &Place) {
    let (store, _feed) = place.open().await;
    // Topic 0 is a stranger's, in long runs. The others have from a few rows to hundreds.
    let topic_of = |row: u64| match row / 700 % 3 {
        0 => 1 + row * 7919 % 400,
        1 => 0,
        _ => 1 + row * row % 7,
    };
    let mut log = Vec::new();
    for (sequence, rows) in [(0, 4500), (7, 3), (u32::MAX, 2000)] {
        log.extend(append(&store, sequence, (0..rows).map(topic_of).map(draft)).await);
    }
    store.append(Binding::V3, 0, (0..50).map(draft).collect()).await.unwrap();

    let ceiling = cursor(&[(0, 4400), (7, 3), (u32::MAX, 1900)]);
    let cursor_of = |topic: u64| match topic % 5 {
        0 => cursor(&[(0, u64::MAX), (7, 1 << 63)]),
        1 | 2 => Cursor::default(),
        _ => cursor(&[(0, topic * 611 % 4500), (u32::MAX, topic * 83 % 2000)]),
    };
    for topics in [1..2, 300..303, 1..20, 8..120, 1..3000, 900..910] {
        for page_rows in [13, 500] {
            let adds = topics.clone().map(|n| Add { topic: topic(n), cursor: cursor_of(n) });
            replay(&store, &log, adds.collect(), ceiling.clone(), page_rows).await;
        }
    }
}

async fn a_ceiling_may_be_any_number(place: &Place) {
    let (store, _feed) = place.open().await;
    let log = append(&store, 0, (0..40).map(|row| draft(row % 2))).await;
    let adds = vec![Add { topic: topic(1), cursor: Cursor::default() }];
    let ceiling = cursor(&[(0, u64::MAX), (1, u64::MAX)]);
    assert_eq!(replay(&store, &log, adds, ceiling, 15).await, [15, 5]);
}

async fn pages_are_bounded_in_bytes(place: &Place) {
    let (store, _feed) = place.open().await;
    let sizes = [5 * MIB, 2 * MIB, 2 * MIB, MIB, MIB, MIB, 2 * MIB, 1];
    let log = append(&store, 0, sizes.map(|bytes| of_size(1, bytes))).await;
    let adds = vec![Add { topic: topic(1), cursor: Cursor::default() }];
    assert_eq!(replay(&store, &log, adds, cursor(&[(0, 8)]), 500).await, [1, 2, 4, 1]);
}

/// Runs a wave, checks each page against `log`, and returns the number of rows in each.
async fn replay(
    store: &Arc<dyn Store>,
    log: &[Envelope],
    adds: Vec<Add>,
    ceiling: Cursor,
    page_rows: usize,
) -> Vec<usize> {
    let mut config = Config::new(Binding::D14n);
    config.page_rows = page_rows;
    let (mut session, _started) = Session::open(config, Duration::ZERO);
    let mutate = Mutate { adds, mutate_id: 1, ..Mutate::default() };

    let mut input = Input::Request(Request::Mutate(mutate));
    let mut pages = Vec::new();
    loop {
        input = match session.step(Duration::ZERO, input).pop() {
            Some(Output::ReadCeiling(read)) => Input::Ceiling { read, ceiling: ceiling.clone() },
            Some(Output::Scan { read, scan }) => {
                let (rows, more) = store.scan(Binding::D14n, &scan).await.unwrap();
                let mut selected = log.iter().filter(|row| scan.selects(&row.topic, row.position));
                let expected = selected.by_ref().take(rows.len()).cloned().map(Row::Envelope);
                assert!(rows.iter().cloned().eq(expected), "a wrong page after {:?}", scan.after());
                assert!(rows.len() <= scan.limit());
                assert!(if more { !rows.is_empty() } else { selected.next().is_none() });
                pages.push(rows.len());
                Input::Page { read, rows, more }
            }
            Some(Output::Send(Frame::CatchupComplete(1))) => return pages,
            other => panic!("unexpected {other:?}"),
        };
    }
}

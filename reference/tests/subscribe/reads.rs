//! What a session asks of the store, and which answers it takes.

use lockstep_reference::subscribe::*;

use crate::harness::*;

#[test]
fn a_cursor_keeps_the_highest_id_of_each_sequence() {
    let cursor = cursor(&[(200, 1), (100, 4), (200, 7), (200, 3)]);
    let entries: Vec<_> = cursor.iter().map(|entry| (entry.sequence, entry.id)).collect();
    assert_eq!(entries, [(100, 4), (200, 7)]);
    assert_eq!([100, 150, 200].map(|sequence| cursor.id(sequence)), [4, 0, 7]);
}

#[test]
fn a_scan_selects_above_cursor_and_last_row_up_to_a_pinned_ceiling() {
    on_both_with(
        |config| config.page_rows = 2,
        |s| {
            let scan = |s: &Stream| s.reads[&s.read(1)].clone().unwrap();
            let selected = |scan: &Scan, letter| -> Vec<u64> {
                (0..9)
                    .filter(|&id| scan.selects(&topic(letter), Position { sequence: 0, id }))
                    .collect()
            };
            s.store("aaaaa");
            s.mutate(add_from(1, &[('a', 1)]));
            s.answer(1);
            let first = scan(s);
            assert_eq!(Vec::from_iter(first.topics()), [(&topic('a'), &cursor(&[(0, 1)]))]);
            assert_eq!((first.after(), first.limit()), (None, 2));
            assert_eq!(selected(&first, 'a'), [2, 3, 4, 5]);
            assert!(selected(&first, 'b').is_empty());

            s.store("a");
            s.answer(1);
            let second = scan(s);
            assert_eq!(second.after(), Some(Position { sequence: 0, id: 3 }));
            assert_eq!(second.ceiling(), &cursor(&[(0, 5)]));
            assert_eq!(selected(&second, 'a'), [4, 5]);
        },
    );
}

#[test]
fn an_empty_page_does_not_restart_the_scan() {
    on_both_with(
        |config| config.page_rows = 0,
        |s| {
            s.store("aa");
            s.mutate(add(1, "a"));
            s.answer(1);
            s.answer(1);
            let read = s.read(1);
            s.step(Input::Page { read, rows: vec![], more: true });
            let scan = s.reads[&read].as_ref().unwrap();
            assert_eq!((scan.after(), scan.limit()), (Some(Position { sequence: 0, id: 1 }), 1));
        },
    );
}

#[test]
fn a_late_answer_does_not_reach_a_new_wave_with_the_same_id() {
    on_both(|s| {
        s.mutate(add(1, "a"));
        let read = s.read(1);
        s.mutate(remove(2, "a"));
        s.mutate(add(1, "a"));
        s.take();
        s.step(Input::Ceiling { read, ceiling: Cursor::default() });
        s.expect(&[]);
        s.answer(1);
        s.step(Input::Page { read, rows: vec![], more: false });
        s.step(Input::ReadFailed { read });
        s.expect(&["Scan(1)"]);
    });
}

#[test]
fn an_answer_that_was_not_asked_for_is_ignored() {
    on_both(|s| {
        s.store("aa");
        s.mutate(add(1, "a"));
        let read = s.read(1);
        s.step(Input::Page { read, rows: vec![], more: false });
        s.step(Input::Stalled);
        s.answer(1);
        s.step(Input::Page { read, rows: vec![], more: false });
        s.step(Input::Drained);
        s.step(Input::Ceiling { read, ceiling: Cursor::default() });
        s.finish(1);
        s.expect_frames(&["1: a1 a2", "TopicsLive(a)", "CatchupComplete(1)"]);
    });
}

#[test]
fn sub_27_a_failed_read_ends_the_stream_unacknowledged() {
    for answered in 0..2 {
        on_both(|s| {
            s.mutate(add(7, "a"));
            (0..answered).for_each(|_| s.answer(7));
            s.take();
            s.step(Input::ReadFailed { read: s.read(7) });
            s.expect_error(SubscribeError::ReadFailed(7));
        });
    }
}

#[test]
fn sub_33_no_read_starts_while_frames_are_blocked() {
    on_both(|s| {
        s.mutate(add(3, "a"));
        s.take();
        s.step(Input::Stalled);
        s.mutate(add(2, "b"));
        s.mutate(add(1, "c"));
        s.answer(3);
        s.mutate(remove(4, "c"));
        s.expect(&[
            "Watch(b)",
            "Watch(c)",
            "Unwatch(c)",
            "CatchupComplete(1)",
            "CatchupComplete(4)",
        ]);
        s.step(Input::Drained);
        s.expect(&["Scan(3)", "ReadCeiling(2)"]);
    });
}

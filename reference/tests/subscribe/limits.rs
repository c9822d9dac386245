//! SUB-29: a stream may reach each limit, and ends when it passes one.

use std::time::Duration;

use lockstep_reference::subscribe::*;

use crate::harness::*;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn the_defaults_are_the_specifications() {
    let Config { page_rows, limits: l, .. } = Config::new(Binding::D14n);
    assert_eq!((l.adds, l.cursor_entries, l.topics), (100_000, 1_000_000, 1_000_000));
    assert_eq!((l.waves, l.gated_bytes, page_rows), (256, 64 << 20, 2_000));
    assert_eq!(l.topic_bytes, 256 << 20);
    assert_eq!((l.mutates_per_second, l.pings_per_second), (1_000, 1_000));
}

#[test]
fn adds_count_with_their_duplicates() {
    on_both_with(
        |config| config.limits.adds = 2,
        |s| {
            s.mutate(add(1, "ab"));
            s.expect(&["Watch(ab)", "ReadCeiling(1)"]);
            s.mutate(add(2, "ccc"));
            s.expect_error(SubscribeError::TooManyAdds(2));
        },
    );
}

#[test]
fn cursor_entries_count_over_the_whole_mutate() {
    on_both_with(
        |config| config.limits.cursor_entries = 2,
        |s| {
            let mut mutate = add_from(1, &[('a', 0), ('b', 1)]);
            s.mutate(mutate.clone());
            s.expect(&["Watch(ab)", "ReadCeiling(1)"]);
            mutate.adds[0].cursor = cursor(&[(0, 0), (1, 1)]);
            s.mutate(Mutate { mutate_id: 2, ..mutate });
            s.expect_error(SubscribeError::TooManyCursorEntries(2));
        },
    );
}

#[test]
fn topics_count_after_the_mutate() {
    on_both_with(
        |config| config.limits.topics = 2,
        |s| {
            s.store("a");
            s.follow("ab");
            s.mutate(Mutate { removes: topics("b"), ..add(1, "acc") });
            s.expect(&["Unwatch(b)", "Watch(c)", "ReadCeiling(1)"]);
            s.mutate(Mutate { removes: topics("ccz"), ..history(2, "de") });
            s.expect_error(SubscribeError::TooManyTopics(2));
        },
    );
}

#[test]
fn waves_count_only_against_a_mutate_that_starts_another() {
    for one_more in [add(5, "d"), reset(5, "c")] {
        on_both_with(
            |config| config.limits.waves = 2,
            |s| {
                s.follow("a");
                s.mutate(add(2, "b"));
                s.mutate(add(3, "c"));
                s.mutate(add(4, "a"));
                s.expect_frames(&["CatchupComplete(4)"]);
                s.mutate(one_more.clone());
                s.expect_error(SubscribeError::TooManyWaves(2));
            },
        );
    }
}

#[test]
fn topic_bytes_count_in_the_registration_and_in_its_wave() {
    // A topic of two bytes, with one cursor entry.
    const WEIGHT: usize = 2 + 32 + 16;
    on_both_with(
        |config| config.limits.topic_bytes = 5 * WEIGHT,
        |s| {
            s.mutate(history(1, "ab"));
            s.finish(1);
            s.mutate(add_from(2, &[('a', 1)]));
            s.finish(2);
            // Wave 3 keeps `b` after it has left, and the removes make room for the add.
            s.mutate(add_from(3, &[('b', 1), ('c', 1)]));
            s.mutate(Mutate { removes: vec![topic('a'), topic('b')], ..add_from(4, &[('d', 1)]) });
            s.mutate(remove(5, "d"));
            assert_eq!(s.take().last(), Some(&Output::Send(Frame::CatchupComplete(5))));
            s.mutate(add_from(6, &[('e', 1), ('f', 1)]));
            s.expect_error(SubscribeError::TooManyTopicBytes(5 * WEIGHT));
        },
    );
}

#[test]
fn gated_bytes_count_over_all_waves_until_a_fold_or_a_remove() {
    on_both_with(
        |config| config.limits.gated_bytes = 3,
        |s| {
            s.mutate(add(1, "a"));
            s.mutate(add(2, "bc"));
            s.mutate(add(3, "d"));
            s.publish("abc");
            s.finish(1);
            s.mutate(remove(4, "b"));
            s.publish("dd");
            s.expect_frames(&[
                "1: a1",
                "TopicsLive(a)",
                "CatchupComplete(1)",
                "CatchupComplete(4)",
            ]);
            s.publish("c");
            s.expect_error(SubscribeError::TooManyGatedBytes(3));
        },
    );
}

#[test]
fn requests_count_in_a_second_that_starts_with_the_first() {
    let mutate = (Request::Mutate(Mutate::default()), "CatchupComplete(0)", 2);
    let ping = (Request::Ping(0), "Pong(0)", 3);
    let cases = [
        (&mutate, &ping, SubscribeError::TooManyMutates(2)),
        (&ping, &mutate, SubscribeError::TooManyPings(3)),
    ];
    for (limited, other, error) in cases {
        let use_up = |s: &mut Stream, (request, answer, limit): &(Request, &str, usize)| {
            for _ in 0..*limit {
                s.request(request.clone());
                s.expect(&[answer]);
            }
        };
        on_both_with(
            |config| (config.limits.mutates_per_second, config.limits.pings_per_second) = (2, 3),
            |s| {
                s.wait(SECOND / 2);
                use_up(s, limited);
                s.wait(SECOND);
                use_up(s, limited);
                use_up(s, other);
                s.wait(SECOND - INSTANT);
                s.request(limited.0.clone());
                s.expect_error(error.clone());
            },
        );
    }
}

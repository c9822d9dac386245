//! Every branch of every step, with its requirements and its sentence.

use super::{Cursor, Ending, Envelope, Mutate, Sequence, Topic};
use crate::define::Set;
use crate::events;

events! {
    Numbered { envelope: Envelope } ["SUB-32"] "{envelope} takes its id, and is not visible yet",
    Stored { envelope: Envelope } ["SUB-9"] "{envelope} is stored",
    PassedBy { envelope: Envelope } ["SUB-9"]
        "the feed passes {envelope}, whose topic the stream does not watch",
    Queued { envelope: Envelope } ["SUB-9"] "the feed queues {envelope} for the stream",
    Overflowed { envelope: Envelope } ["SUB-28"] "the feed drops {envelope}, as the queue is full",
    NotFollowed { envelope: Envelope } ["SUB-9"] "the feed does not follow the sequence of {envelope}",
    Replicated { envelope: Envelope } ["SUB-9"] "the replica gets {envelope}",

    Mutates { mutate: Mutate } ["SUB-5"] "the client sends {mutate}",
    Overlaps { topic: Topic } ["SUB-20", "SUB-26"] "a history_only wave would overlap on {topic}",
    NotRegistered { topic: Topic } ["SUB-3"] "{topic} was not registered",
    LeavesLive { topic: Topic } ["SUB-4"] "{topic} leaves the live lane",
    LeavesWave { topic: Topic, wave: u8 } ["SUB-3", "SUB-4"] "{topic} leaves wave {wave}",
    AddedBefore { topic: Topic } ["SUB-8"] "{topic} is registered already",
    Rewound { topic: Topic } ["SUB-8"] "{topic} starts over, below its floor",
    Emptied { wave: u8 } ["SUB-18"] "wave {wave} has no topic left",
    WaveStarts { wave: u8 } ["SUB-9"] "wave {wave} starts",
    HistoryWaveStarts { wave: u8 } ["SUB-19"] "wave {wave} starts, for history only",
    NoWave {} ["SUB-5"] "no wave starts",
    HalfCloses {} ["SUB-21"] "the client half-closes",
    HalfClosesMidWave {} ["SUB-21"] "the client half-closes while a wave is open",

    Arrives { envelope: Envelope } ["SUB-9"] "the stream takes {envelope} from its queue",
    Leftover {} ["SUB-4"] "its topic is no longer watched, so it is dropped",
    Held {} ["SUB-15"] "it is held",
    LiveRepeat {} ["SUB-10"] "it is not above the floor, so it is dropped",
    SentLive { envelope: Envelope } ["SUB-11", "SUB-17"] "{envelope} goes out live",

    NotCached { sequence: Sequence } ["SUB-9"] "originator {sequence} is not in the cached list",
    Pinned { wave: u8, ceiling: Cursor } ["SUB-9"] "wave {wave} pins its ceiling at {ceiling}",
    Scans { wave: u8 } ["SUB-9"] "wave {wave} reads a page",
    ScansLast { wave: u8 } ["SUB-18"] "wave {wave} reads its last page",
    Disowned { envelope: Envelope } ["SUB-4", "SUB-14"] "{envelope} is no longer its to send",
    ReadFails { wave: u8 } ["SUB-27"] "the read of wave {wave} fails",
    Folds {} ["SUB-15"] "it folds in what was held",
    FoldRepeat { envelope: Envelope } ["SUB-10"] "{envelope} is not above the floor, so it is dropped",
    SentInWave { envelope: Envelope, tag: u8 } ["SUB-14"] "{envelope} goes out tagged {tag}",
    Opens { topics: Set<Topic> } ["SUB-16"] "TopicsLive names {topics}",
    Completes { id: u8 } ["SUB-5"] "CatchupComplete {id} goes out",
    Ends { ending: Ending } ["SUB-26"] "the stream ends with {ending}",
}

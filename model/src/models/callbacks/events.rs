//! Every branch of every step, with its requirements and its sentence.

use super::{ReplicaId, Value};
use crate::define::MemberId;
use crate::events;

events! {
    PeerWrites { group: u8, value: Value } [] "the peer writes {value} to group {group}",
    PeerRepeats { group: u8 } [] "the peer writes the same value again to group {group}",
    PeerClears { group: u8 } [] "the peer clears the field of group {group}",
    Joins { seat: ReplicaId, value: Value } ["CBK-11"] "a welcome gives {seat} the value {value}",
    FirstValueRecorded {} ["CBK-11"] "that counts as a change",
    Syncs { seat: ReplicaId } [] "{seat} starts a sync",
    Streams {} ["CBK-3"] "a stream takes the commit lock",

    Processes { seat: ReplicaId, new: Value } ["CBK-1"] "{seat} processes the write of {new}",
    ReadFails {} ["CBK-8"] "the field cannot be read afterwards",
    RollsBack {} ["CBK-2"] "the transaction rolls back",
    FailsAfterCommit {} ["CBK-12"] "something fails after the commit",
    Recorded {} ["CBK-1"] "a change is recorded",
    NothingRecorded {} ["CBK-2"] "no change is recorded",

    SyncEnds { seat: ReplicaId } ["CBK-3"] "the sync of {seat} ends",
    StreamEnds { seat: ReplicaId } ["CBK-3"] "the stream of {seat} is done with its message",
    ReturnsAtOnce {} ["CBK-4", "CBK-7"] "a report is running, so it does not wait",
    Overlaps {} ["CBK-4"] "a report is still running",
    ReturnsEarly {} ["CBK-7"] "the round returns without waiting",
    KeepsLock {} ["CBK-3"] "the lock is still held",
    Reports { old: Value, new: Value } ["CBK-5"] "the callback is told of {old} becoming {new}",
    CatchesUp { new: Value } ["CBK-13"] "the callback is told that the field now holds {new}",

    WritesBack { seat: ReplicaId, group: u8 } ["CBK-3"]
        "the callback of {seat} starts a write to group {group}",
    WritesLate { seat: ReplicaId } ["CBK-6"] "an abandoned callback of {seat} starts its write",
    Writes { seat: ReplicaId, value: Value } ["CBK-1"] "{seat} writes {value}",
    Superseded { seat: ReplicaId } [] "the write of {seat} is superseded",
    Returns { seat: ReplicaId } ["CBK-7"] "the callback of {seat} returns",
    Stalls { seat: ReplicaId } ["CBK-6"] "the callback of {seat} turns slow",
    Resumes { seat: ReplicaId } ["CBK-6"] "the callback of {seat} goes on",
    Expires { seat: ReplicaId } ["CBK-6"] "the callback of {seat} times out and is abandoned",
    QueueFull {} ["CBK-1"] "the queue is full, so a change is dropped",
    BatchDropped {} ["CBK-6"] "the changes that wait are dropped",
    Crashes { member: MemberId } ["CBK-13"] "{member} crashes and restarts",
}

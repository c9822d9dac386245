//! Every branch of every step, with its requirements and its sentence.

use crate::define::Topic;
use crate::events;

events! {
    Stored { topic: Topic, id: u8 } ["CON-12"] "{topic}:{id} is stored",
    Adds { topic: Topic } ["CON-6"] "the caller adds {topic}",
    AddsBetweenCalls { topic: Topic } ["CON-14"] "the caller adds {topic} while there is no call",
    AddsAgain { topic: Topic, cursor: u8 } ["CON-13"] "the caller fetches {topic} by a query, and adds it again from {cursor}",
    Dials {} ["CON-14"] "the client dials",

    SendsMutate { id: u8, adds: String } ["CON-1", "CON-12"] "the client sends Mutate {id}: {adds}",
    SendsPing {} ["CON-8"] "the client sends the watchdog's Ping",
    SendsPong {} ["CON-4"] "the client sends a Pong",
    PongOvertakes {} ["CON-4", "CON-10"] "the client sends a Pong ahead of a waiting Mutate",
    Opened {} ["CON-2"] "the caller is told that the call is open",
    RequestLost {} [] "the node never gets it",
    DeadlineCleared {} ["SUB-23"] "the node drops its Pong deadline",
    DeadlineStands {} ["SUB-23"] "the node still awaits its Pong",

    Replays { topic: Topic, id: u8, tag: u8 } ["CON-12"] "the node replays {topic}:{id} in wave {tag}",
    SendsLive { topic: Topic, id: u8 } ["CON-12"] "the node sends {topic}:{id} live",
    Completes { wave: u8 } ["CON-12"] "the node sends CatchupComplete {wave}",
    FrameLost {} ["CON-14"] "the link loses it",

    Delivers { topic: Topic, id: u8 } ["CON-3", "CON-13"] "the caller gets {topic}:{id}",
    DropsRepeat { topic: Topic, id: u8 } ["CON-13"] "the client drops {topic}:{id} as a repeat",
    ReadsComplete { wave: u8 } ["CON-3"] "the client reads CatchupComplete {wave}",
    CaughtUp {} ["CON-3"] "the caller is told that it has caught up",
    ReadsPing {} ["CON-4"] "the client reads a Ping",
    ReadsPingWhileFull {} ["CON-4", "CON-5"] "the client reads a Ping while a request is waiting",
    IgnoresPing {} ["CON-4"] "the client reads a Ping, and does not answer it",
    BlocksOnPong {} ["CON-5"] "the client reads a Ping, and stops reading until there is room for the Pong",

    TimePasses {} ["CON-8"] "one keepalive passes",
    NodePings {} ["SUB-22"] "the node sends a Ping",
    Reaps {} ["SUB-23"] "the node ends the call for want of a Pong",
    WatchdogPings {} ["CON-8"] "the watchdog queues a Ping",
    WatchdogFires {} ["CON-8"] "the watchdog ends the call",

    Stalls {} ["CON-5"] "the request stream stalls",
    Recovers {} ["CON-6"] "the request stream recovers",
    GoesDeaf {} ["CON-8"] "the link starts to lose every frame",
    GoesSilent {} ["CON-8"] "the link goes silent in both directions",
    Breaks {} ["CON-14"] "the link breaks",
    Disconnected {} ["CON-11"] "the caller is told that the call has ended",
    NeverOpened {} ["CON-2"] "the caller is told that the call has failed",
}

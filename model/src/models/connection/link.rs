//! One call as the network and the node hold it.

use super::{Connection, Event, Frame};
use crate::define::{List, Story};

/// The frames that fit on the link before the node's writes block.
pub(super) const LINK_CAPACITY: usize = 2;

/// One call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Link {
    /// The node's liveness timers.
    pub timers: Timers,
    pub(super) fault: Option<Fault>,
    /// Frames on their way down, with room for a Ping beyond the capacity.
    pub(super) frames: List<Frame, 3>,
    /// For each registered topic, its floor and its tag.
    pub(super) topics: [Option<(u8, u8)>; 3],
    /// Whether the node has had a request, and whether it has sent a Ping that was lost.
    pub(super) has_request: bool,
    pub(super) ping_lost: bool,
}

/// What can go wrong with a link, short of breaking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The request stream takes nothing, for a while or for ever.
    Stalled,
    /// Frames are lost, and requests arrive.
    Deaf,
    /// Both are lost, and neither end is told.
    Silent,
}

/// The node's timers for one call (SUB-22, SUB-23).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Timers {
    /// The next keepalive brings a Ping.
    #[default]
    Idle,
    /// A Ping is unanswered.
    Pinged,
    /// The node has ended the call.
    Reaped,
}

impl Timers {
    /// One keepalive passes.
    pub fn tick(&mut self) {
        *self = if *self == Self::Idle { Self::Pinged } else { Self::Reaped };
    }

    /// A request arrives.
    pub fn hear(&mut self, model: &Connection, is_pong: bool) {
        if *self == Self::Pinged && (is_pong || !model.switches.only_pong_clears_deadline) {
            *self = Self::Idle;
        }
    }
}

impl Link {
    /// The number of frames on their way down.
    pub fn waiting(&self) -> usize {
        self.frames.len()
    }

    pub(super) fn loses_frames(&self) -> bool {
        matches!(self.fault, Some(Fault::Deaf | Fault::Silent))
    }

    pub(super) fn send(&mut self, frame: Frame, story: &mut Story<Event>) {
        if self.loses_frames() {
            story.tell(Event::FrameLost {});
        } else {
            self.frames.push(frame);
        }
    }

    pub(super) fn fail(&mut self, fault: Fault, story: &mut Story<Event>) {
        self.fault = Some(fault);
        if self.loses_frames() {
            self.ping_lost = std::mem::take(&mut self.frames).contains(&Frame::Ping);
        }
        story.tell(match fault {
            Fault::Stalled => Event::Stalls {},
            Fault::Deaf => Event::GoesDeaf {},
            Fault::Silent => Event::GoesSilent {},
        });
    }
}

//! The network between the client and the node, and its faults.

use super::node::Registration;
use super::{Event, Frame, Timers};
use crate::define::{List, Story, Topic};

/// The frames that fit on the link before the node's writes block.
pub(super) const LINK_CAPACITY: usize = 2;

/// One call as the network and the node hold it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Link {
    /// The node's liveness timers.
    pub timers: Timers,
    pub(super) fault: Option<Fault>,
    /// Frames on their way down. A Ping may go beyond the capacity.
    pub(super) frames: List<Frame, 6>,
    /// The topics that the node serves.
    pub(super) topics: [Option<Registration>; Topic::COUNT],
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

impl Link {
    /// The number of frames on their way down.
    pub fn waiting(&self) -> usize {
        self.frames.len()
    }

    /// Whether the request stream takes nothing.
    pub fn is_stalled(&self) -> bool {
        self.fault == Some(Fault::Stalled)
    }

    /// Only a faulty design fills the list. Its search must then stop, and not overflow it.
    pub(super) fn has_room(&self) -> bool {
        self.frames.len() + 2 <= self.frames.capacity()
    }

    pub(super) fn loses_frames(&self) -> bool {
        matches!(self.fault, Some(Fault::Deaf | Fault::Silent))
    }

    /// Whether a request that is sent now would miss the node, or find the call ended.
    pub(super) fn loses_requests(&self) -> bool {
        self.fault == Some(Fault::Silent) || self.timers == Timers::Reaped
    }

    /// Puts a frame of the node on its way.
    pub(super) fn send(&mut self, frame: Frame, story: &mut Story<Event>) {
        if self.loses_frames() {
            story.tell(Event::FrameLost {});
        } else {
            self.frames.push(frame);
        }
    }

    /// Starts a fault. If it loses frames, it loses those that are on their way too.
    pub(super) fn fail(&mut self, fault: Fault, story: &mut Story<Event>) {
        self.fault = Some(fault);
        if self.loses_frames() {
            self.frames.clear();
        }
        story.tell(match fault {
            Fault::Stalled => Event::Stalls {},
            Fault::Deaf => Event::GoesDeaf {},
            Fault::Silent => Event::GoesSilent {},
        });
    }
}

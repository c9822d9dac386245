//! Welcomes on their way through a gate.

use bytes::Bytes;
use lockstep_reference::wire::v3::{self, welcome_message, welcome_message_input};
use tokio::sync::oneshot;
use tonic::Status;

use super::end_of_logs;
use super::gate::{Gate, Parked, lost};
use super::plan::{Fate, Plan, WelcomeFate};
use super::state::State;

/// The node drops a welcome that it has already. With this after its data it stores it again, and
/// the reader's gate takes this off.
const REPEAT_MARK: &[u8] = b"the runner repeats this welcome";

/// A welcome that a member has asked the node to store, however often. Its times are positions in
/// the logs of the case's groups, which the node numbers together.
pub(in crate::live::client) struct SentWelcome {
    pub(in crate::live::client) input: v3::WelcomeMessageInput,
    pub(in crate::live::client) asked_at: u64,
    pub(in crate::live::client) stored_at: Option<u64>,
    /// Its sender has been told ok. If it is not stored all the same, the case is delaying it.
    pub(in crate::live::client) is_acknowledged: bool,
}

impl SentWelcome {
    pub(in crate::live::client) fn recipient(&self) -> Option<&Bytes> {
        recipient(&self.input)
    }

    pub(in crate::live::client) fn is_delayed(&self) -> bool {
        self.is_acknowledged && self.stored_at.is_none()
    }

    /// The same welcome in a form that the node stores again. A pointer has none.
    pub(in crate::live::client) fn repeat(&self) -> Option<v3::WelcomeMessageInput> {
        let mut input = self.input.clone();
        let Some(welcome_message_input::Version::V1(v1)) = &mut input.version else { return None };
        v1.data = [&v1.data, REPEAT_MARK].concat().into();
        Some(input)
    }
}

impl WelcomeFate {
    /// What it looks like at the time.
    fn as_seen(self) -> Fate {
        match self {
            Self::Held => Fate::Held,
            Self::RequestLost => Fate::RequestLost,
            Self::ReplyLost => Fate::ReplyLost,
            Self::Refused => Fate::Refused,
            Self::Delayed => Fate::Forgotten,
        }
    }
}

impl State {
    /// Records a request, and gives the indexes of its welcomes.
    fn note_welcomes(&mut self, inputs: Vec<v3::WelcomeMessageInput>, now: u64) -> Vec<usize> {
        let mut indexes = Vec::new();
        for input in inputs {
            let known = self.welcomes.iter().position(|welcome| welcome.input == input);
            indexes.push(known.unwrap_or(self.welcomes.len()));
            if known.is_none() {
                let welcome =
                    SentWelcome { input, asked_at: now, stored_at: None, is_acknowledged: false };
                self.welcomes.push(welcome);
            }
        }
        indexes
    }

    /// A fault spares the welcomes that a member only repeats (MEM-8), which would use it up.
    fn welcome_fate(&mut self, indexes: &[usize]) -> Option<WelcomeFate> {
        let fault = self.plan.welcomes.as_mut()?;
        let is_meant = indexes.iter().any(|&index| {
            let welcome = &self.welcomes[index];
            !welcome.is_acknowledged
                && fault.among.is_none_or(|among| index < among)
                && fault.to.as_ref().is_none_or(|to| welcome.recipient() == Some(to))
        });
        if !is_meant {
            return None;
        }
        let fate = fault.fate;
        fault.times -= 1;
        self.plan.welcomes.take_if(|fault| fault.times == 0);
        self.faults += usize::from(!matches!(fate, WelcomeFate::Held | WelcomeFate::Delayed));
        Some(fate)
    }

    /// The receiver fails if the case drops the request instead of letting it go on.
    fn park(&mut self) -> oneshot::Receiver<()> {
        let (release, released) = oneshot::channel();
        self.parked_welcome_requests.push(release);
        released
    }
}

impl Gate {
    pub(super) async fn send_welcomes(
        &self,
        request: v3::SendWelcomeMessagesRequest,
    ) -> Result<(), Status> {
        let now = self.end_of_log().await?;
        let indexes = self.state().note_welcomes(request.messages, now);
        let fate = self.state().welcome_fate(&indexes);
        self.state().draw_request("welcome", fate.map(WelcomeFate::as_seen));
        match fate {
            None => self.store_undelayed(&indexes).await?,
            Some(WelcomeFate::Held) => {
                let released = self.state().park();
                self.wait_for(released).await?;
                self.store_undelayed(&indexes).await?;
            }
            Some(WelcomeFate::RequestLost) => return Err(lost()),
            Some(WelcomeFate::ReplyLost) => {
                self.store_undelayed(&indexes).await?;
                return Err(lost());
            }
            Some(WelcomeFate::Refused) => return Err(Parked::refusal()),
            Some(WelcomeFate::Delayed) => {}
        }
        let mut state = self.state();
        for index in indexes {
            state.welcomes[index].is_acknowledged = true;
        }
        Ok(())
    }

    pub(super) async fn query_welcomes(
        &self,
        mut request: v3::QueryWelcomeMessagesRequest,
    ) -> Result<v3::QueryWelcomeMessagesResponse, Status> {
        let parked = {
            let mut state = self.state();
            state.spend("query for welcomes", |plan| &mut plan.failing_welcome_queries)?;
            if std::mem::take(&mut state.plan.rewind_welcomes) {
                request.paging_info.get_or_insert_default().id_cursor = 0;
            }
            std::mem::take(&mut state.plan.holds_welcome_query).then(|| state.park())
        };
        if let Some(released) = parked {
            self.wait_for(released).await?;
        }
        let mut page = self.client().query_welcome_messages(request).await?.into_inner();
        rewrite(&mut page, &mut self.state().plan);
        Ok(page)
    }

    /// Stores these of the member's welcomes.
    pub(super) async fn store_welcomes(&self, indexes: &[usize]) -> Result<(), Status> {
        let messages = indexes.iter().map(|&index| self.state().welcomes[index].input.clone());
        let request = v3::SendWelcomeMessagesRequest { messages: messages.collect() };
        self.client().send_welcome_messages(request).await?;
        let now = self.end_of_log().await?;
        for &index in indexes {
            self.state().welcomes[index].stored_at.get_or_insert(now);
        }
        Ok(())
    }

    /// A repeat of a delayed welcome must not overtake it.
    async fn store_undelayed(&self, indexes: &[usize]) -> Result<(), Status> {
        let mut indexes = indexes.to_vec();
        indexes.retain(|&index| !self.state().welcomes[index].is_delayed());
        if indexes.is_empty() { Ok(()) } else { self.store_welcomes(&indexes).await }
    }

    async fn wait_for(&self, released: oneshot::Receiver<()>) -> Result<(), Status> {
        if released.await.is_err() {
            self.state().faults += 1;
            return Err(lost());
        }
        Ok(())
    }

    async fn end_of_log(&self) -> Result<u64, Status> {
        let groups = self.state().groups.clone();
        end_of_logs(self.client(), &groups).await
    }
}

/// Makes the node's answer what the plan has the member see.
fn rewrite(page: &mut v3::QueryWelcomeMessagesResponse, plan: &mut Plan) {
    if let Some(horizon) = plan.welcome_lag.as_mut().and_then(|lag| lag.next_horizon()) {
        page.messages.retain(|message| position(message) <= horizon);
        page.paging_info.get_or_insert_default().id_cursor = 0;
    }
    for message in &mut page.messages {
        if let Some(welcome_message::Version::V1(v1)) = &mut message.version
            && v1.data.ends_with(REPEAT_MARK)
        {
            v1.data.truncate(v1.data.len() - REPEAT_MARK.len());
        }
    }
    if plan.unknown_welcomes {
        page.messages.fill(v3::WelcomeMessage { version: None });
    }
}

pub(super) fn position(message: &v3::WelcomeMessage) -> u64 {
    match &message.version {
        Some(welcome_message::Version::V1(v1)) => v1.id,
        Some(welcome_message::Version::WelcomePointer(pointer)) => pointer.id,
        None => 0,
    }
}

fn recipient(input: &v3::WelcomeMessageInput) -> Option<&Bytes> {
    Some(match input.version.as_ref()? {
        welcome_message_input::Version::V1(v1) => &v1.installation_key,
        welcome_message_input::Version::WelcomePointer(pointer) => &pointer.installation_key,
    })
}

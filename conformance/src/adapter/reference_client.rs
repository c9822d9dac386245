//! The reference's MLS client behind the line protocol.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs;
use std::future::pending;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use hex::FromHex;
use lockstep_reference::callbacks::Change;
use lockstep_reference::components::{ComponentId, InboxId, Key, Mutation, Shape};
use lockstep_reference::mls::{
    self, Client, Group, GroupId, Options, Owner, Request, Update, refusal,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tonic::transport::Endpoint;

use crate::areas::client_protocol::{
    Action, CallResult, Created, Host, Op, Opened, Outcome, Report, Standing, View,
};
use crate::harness::json::{drop_nulls, parse, to_value};
use crate::harness::{Handler, Judged, Stop};

/// How long a stream rests after an error, which might come again at once.
const STREAM_PAUSE: Duration = Duration::from_millis(50);

const DATABASE: &str = "lockstep.db";
/// It has the name and the form of the file that the SDK's adapter keeps: the key's 32 bytes.
const OWNER: &str = "wallet.key";

/// What new members are made with. One that a directory holds already keeps what it has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Identities {
    Plain,
    Xmtp,
}

pub(super) fn handler(identities: Identities) -> Box<dyn Handler> {
    let mut case = None;
    Box::new(move |line: &Value| {
        let mut line = line.clone();
        drop_nulls(&mut line, &[]);
        match parse("op", &line).map_err(Stop::failed)? {
            Op::Start { .. } => case = Some(Members::new(identities)?),
            Op::End => case = None,
            op => return case.as_mut().ok_or_else(|| failed("the case has ended"))?.answer(op),
        }
        Ok(json!({}))
    })
}

/// Dropping it stops every member where it stands, as a crash does.
struct Members {
    identities: Identities,
    runtime: Runtime,
    members: HashMap<String, Member>,
    calls: HashMap<usize, Call>,
}

struct Member {
    client: Client,
    has_owner: bool,
    seen: Arc<Seen>,
}

struct Call {
    client: Client,
    result: Arc<OnceLock<Result<mls::Outcome, mls::Error>>>,
}

/// What a member's stream and callback have been given.
#[derive(Default)]
struct Seen {
    streamed: Mutex<Vec<String>>,
    reports: Mutex<Vec<Report>>,
    running: AtomicUsize,
}

impl Members {
    fn new(identities: Identities) -> Judged<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        Ok(Self {
            identities,
            runtime: runtime.map_err(failed)?,
            members: HashMap::new(),
            calls: HashMap::new(),
        })
    }

    fn answer(&mut self, op: Op) -> Judged<Value> {
        let handle = self.runtime.handle().clone();
        let _inside = handle.enter();
        match op {
            Op::Open { member, node, directory, host } => {
                let owner = owner(&directory, self.identities)?;
                let opened = self.runtime.block_on(Member::open(node, &directory, owner, host))?;
                let inbox = hex::encode(opened.client.inbox().0);
                self.members.insert(member, opened);
                return Ok(to_value(&Opened { inbox }));
            }
            Op::Create { member } => {
                let Member { client, has_owner, .. } = self.member(&member)?;
                let group = if *has_owner {
                    self.runtime.block_on(client.create_legacy_group())
                } else {
                    client.create_group()
                };
                let group = group.map_err(failed)?;
                return Ok(to_value(&Created { group: hex::encode(group.id().0) }));
            }
            Op::Call { call, member, group, action } => {
                let client = self.member(&member)?.client.clone();
                let result = Arc::default();
                let work = perform(client.clone(), group_id(&group)?, action)?;
                self.calls.insert(call, Call { client, result: Arc::clone(&result) });
                tokio::spawn(async move { result.set(work.await) });
            }
            Op::Poll { call } => {
                let call = self.calls.get(&call).ok_or_else(|| failed("there is no such call"))?;
                return Ok(to_value(&call.told()?));
            }
            Op::Read { member, group } => {
                let view = self.member(&member)?.read(group_id(&group)?).map_err(failed)?;
                return Ok(to_value(&view));
            }
            Op::Stream { member } => self.member(&member)?.stream().map_err(failed)?,
            Op::Start { .. } | Op::End => {}
        }
        Ok(json!({}))
    }

    fn member(&self, name: &str) -> Judged<&Member> {
        self.members.get(name).ok_or_else(|| failed(format!("{name} has not been opened")))
    }
}

impl Member {
    async fn open(
        node: String,
        directory: &Path,
        owner: Option<Owner>,
        host: Option<Host>,
    ) -> Judged<Self> {
        let seen = Arc::<Seen>::default();
        let mut options = Options::default();
        options.database = Some(directory.join(DATABASE));
        let has_owner = owner.is_some();
        options.owner = owner;
        if let Some(host) = host {
            if let Some(timeout) = host.timeout_ms {
                options.callbacks.app_data_timeout = Duration::from_millis(timeout);
            }
            let seen = Arc::clone(&seen);
            let run = move |group, change| callback(host.clone(), Arc::clone(&seen), group, change);
            options.callbacks.app_data = Some(mls::Handler::new(run));
        }
        let client =
            Client::open(Endpoint::try_from(node).map_err(failed)?, options).map_err(failed)?;
        client.register().await.map_err(failed)?;
        Ok(Self { client, has_owner, seen })
    }

    fn read(&self, id: GroupId) -> Result<View, mls::Error> {
        let group = self.client.group(id)?;
        let state = group.state()?;
        Ok(View {
            epoch: state.epoch,
            standing: Some(standing(group.standing())),
            authenticator: Some(hex::encode(&state.epoch_authenticator)),
            value: state.app_data().map(String::from),
            name: state.name().map(String::from),
            members: state.members.iter().map(|inbox| hex::encode(inbox.0)).collect(),
            invited_by: group.invited_by().map(|inbox| hex::encode(inbox.0)),
            messages: group.messages()?.iter().filter_map(text_of).collect(),
            streamed: lock(&self.seen.streamed).clone(),
            reports: lock(&self.seen.reports).clone(),
            pending: group.unfinished()?.len(),
        })
    }

    fn stream(&self) -> Result<(), mls::Error> {
        let mut messages = self.client.stream()?;
        let seen = Arc::clone(&self.seen);
        tokio::spawn(async move {
            loop {
                match messages.next().await {
                    Ok(message) => lock(&seen.streamed).extend(text_of(&message)),
                    // The line protocol has no place for a stream's errors. A sync meets the same.
                    Err(_) => tokio::time::sleep(STREAM_PAUSE).await,
                }
            }
        });
        Ok(())
    }
}

/// The owner that `directory` holds, or a new one if it is to hold a new XMTP member.
fn owner(directory: &Path, identities: Identities) -> Judged<Option<Owner>> {
    let path = directory.join(OWNER);
    if identities == Identities::Xmtp && !path.exists() && !directory.join(DATABASE).exists() {
        // A temporary file is for its owner alone, and a crash leaves no half of a key under this name.
        let mut file = tempfile::NamedTempFile::new_in(directory).map_err(failed)?;
        file.write_all(&Owner::generate().to_bytes()).map_err(failed)?;
        file.persist(&path).map_err(failed)?;
    }
    if !path.exists() {
        return Ok(None);
    }
    let bytes = fs::read(&path).map_err(failed)?;
    let owner = bytes.try_into().ok().and_then(|bytes| Owner::from_bytes(&bytes));
    owner.map(Some).ok_or_else(|| failed(format!("{} holds no secp256k1 key", path.display())))
}

async fn callback(host: Host, seen: Arc<Seen>, group: Group, change: Change) {
    let old = change.old.as_deref().map(text);
    let new = change.new.as_deref().map(text);
    let overlaps = seen.running.fetch_add(1, Ordering::SeqCst) > 0;
    lock(&seen.reports).push(Report { old, new: new.clone(), catch_up: change.catch_up, overlaps });
    if new.is_some() && host.stall == new {
        pending::<()>().await;
    }
    if let Some((_, value)) = host.answer.filter(|(to, _)| Some(to) == new.as_ref()) {
        group.run(Request::app_data(value, None)).await.ok();
    }
    seen.running.fetch_sub(1, Ordering::SeqCst);
}

fn perform(
    client: Client,
    id: GroupId,
    action: Action,
) -> Judged<impl Future<Output = Result<mls::Outcome, mls::Error>> + use<>> {
    let members = |inboxes: &[String]| -> Judged<Vec<_>> {
        inboxes.iter().map(|inbox| FromHex::from_hex(inbox).map(InboxId).map_err(failed)).collect()
    };
    let request = match &action {
        Action::Join | Action::Sync => None,
        Action::Migrate => Some(Request::Migrate),
        Action::Send { text, .. } | Action::Queue { text, .. } => {
            Some(Request::Send(text.clone().into()))
        }
        Action::Write { value, guard } => {
            Some(Request::app_data(value, guard.as_ref().map(Into::into)))
        }
        Action::Rename { name } => Some(Request::name(name)),
        Action::Add { inboxes } => Some(Request::Add(members(inboxes)?)),
        Action::Remove { inboxes } => Some(Request::Remove(members(inboxes)?)),
        Action::Promote { inboxes } => {
            Some(super_admins(members(inboxes)?, |key| Mutation::Insert(key, &[]))?)
        }
        Action::Demote { inboxes } => Some(super_admins(members(inboxes)?, Mutation::Delete)?),
    };
    Ok(async move {
        match (action, request) {
            (Action::Send { key: Some(key), .. }, Some(request)) => {
                client.group(id)?.run_once(key, request).await
            }
            (Action::Queue { key: Some(key), .. }, Some(request)) => {
                client.group(id)?.queue_once(key, request).await
            }
            (Action::Queue { .. }, Some(request)) => client.group(id)?.queue(request).await,
            (_, Some(request)) => client.group(id)?.run(request).await,
            (Action::Join, None) => client.sync().await.map(|()| mls::Outcome::Applied),
            (_, None) => client.group(id)?.sync().await.map(|()| mls::Outcome::Applied),
        }
    })
}

fn super_admins(
    inboxes: Vec<InboxId>,
    change: fn(Key<'static>) -> Mutation<'static>,
) -> Judged<Request> {
    let mutations: Vec<_> = inboxes.into_iter().map(Key::Inbox).map(change).collect();
    let update = Update::delta(ComponentId::SUPER_ADMINS, Shape::InboxSet, &mutations);
    Ok(Request::Update(vec![update.map_err(failed)?]))
}

impl Call {
    fn told(&self) -> Judged<CallResult> {
        let (ticket, detail) = match self.result.get() {
            None => return Ok(Outcome::Running.into()),
            Some(Err(error)) => {
                return Ok(CallResult { detail: error.to_string(), ..Outcome::Failed.into() });
            }
            Some(Ok(mls::Outcome::Unknown(ticket))) => (*ticket, String::new()),
            Some(Ok(mls::Outcome::Stalled { ticket, cause })) => (*ticket, cause.to_string()),
            Some(Ok(known)) => return Ok(told(known)),
        };
        match self.client.outcome(ticket).map_err(failed)? {
            mls::Outcome::Unknown(_) => Ok(CallResult { detail, ..Outcome::Unknown.into() }),
            known => Ok(told(&known)),
        }
    }
}

fn told(outcome: &mls::Outcome) -> CallResult {
    match outcome {
        mls::Outcome::Applied => Outcome::Applied.into(),
        mls::Outcome::Superseded { actual, .. } => {
            CallResult { found: actual.as_deref().map(text), ..Outcome::Superseded.into() }
        }
        mls::Outcome::Refused { code } if code == refusal::TOO_LONG => Outcome::TooLong.into(),
        mls::Outcome::Refused { code } => {
            CallResult { detail: code.clone(), ..Outcome::Failed.into() }
        }
        mls::Outcome::Abandoned => Outcome::Abandoned.into(),
        _ => Outcome::Unknown.into(),
    }
}

fn standing(standing: mls::Standing) -> Standing {
    match standing {
        mls::Standing::Active => Standing::Active,
        mls::Standing::Removed => Standing::Removed,
        mls::Standing::Forked => Standing::Forked,
    }
}

fn group_id(hex: &str) -> Judged<GroupId> {
    FromHex::from_hex(hex).map(GroupId).map_err(failed)
}

/// The protocol has no place for other kinds of content.
fn text_of(message: &mls::Message) -> Option<String> {
    if message.is_encoded { None } else { Some(text(&message.body)) }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn failed(cause: impl Display) -> Stop {
    Stop::failed(cause.to_string())
}

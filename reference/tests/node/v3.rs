//! The rules of v3's publishes and queries.

use bytes::Bytes;
use lockstep_reference::wire::v3::mls_api_client::MlsApiClient;
use lockstep_reference::wire::v3::*;
use lockstep_reference::wire::{self, ContentType, MAX_MESSAGE_BYTES};

use crate::harness::{Binding, Code, MIB, Peer, Status, add, assert_refused};

pub(crate) fn input(data: impl Into<Bytes>) -> GroupMessageInput {
    let v1 =
        group_message_input::V1 { data: data.into(), sender_hmac: "h".into(), should_push: true };
    GroupMessageInput { version: Some(group_message_input::Version::V1(v1)) }
}

pub(crate) fn message(content_type: ContentType, body: &str) -> GroupMessageInput {
    input(wire::private_message(b"a", 1, content_type, body.as_bytes()))
}

fn application(body: &str) -> GroupMessageInput {
    message(ContentType::Application, body)
}

fn welcome(edit: impl FnOnce(&mut welcome_message_input::V1)) -> WelcomeMessageInput {
    let mut v1 = welcome_message_input::V1 {
        installation_key: "A".into(),
        data: "data".into(),
        hpke_public_key: "key".into(),
        wrapper_algorithm: 0,
        welcome_metadata: "metadata".into(),
    };
    edit(&mut v1);
    WelcomeMessageInput { version: Some(welcome_message_input::Version::V1(v1)) }
}

fn v1(message: GroupMessage) -> group_message::V1 {
    let group_message::Version::V1(v1) = message.version.unwrap();
    v1
}

impl Peer {
    pub(crate) fn mls(&self) -> MlsApiClient<tonic::transport::Channel> {
        MlsApiClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    async fn send(&self, messages: Vec<GroupMessageInput>) -> Result<(), Status> {
        self.mls().send_group_messages(SendGroupMessagesRequest { messages }).await.map(drop)
    }

    async fn welcome(&self, messages: Vec<WelcomeMessageInput>) -> Result<(), Status> {
        self.mls().send_welcome_messages(SendWelcomeMessagesRequest { messages }).await.map(drop)
    }

    /// A page of group `a`, and the next cursor.
    async fn page(
        &self,
        direction: i32,
        limit: u32,
        id_cursor: u64,
    ) -> Result<(Vec<group_message::V1>, u64), Status> {
        let paging_info = Some(PagingInfo { direction, limit, id_cursor });
        let request = QueryGroupMessagesRequest { group_id: "a".into(), paging_info };
        let page = self.mls().query_group_messages(request).await?.into_inner();
        Ok((page.messages.into_iter().map(v1).collect(), page.paging_info.unwrap().id_cursor))
    }
}

#[tokio::test]
async fn a_bad_group_message_refuses_its_whole_batch() {
    let peer = Peer::new(Binding::V3).await;
    assert_refused(peer.send(vec![]).await, Code::InvalidArgument, "batch");
    let whole = wire::private_message(b"a", 1, ContentType::Application, b"body");
    for (bad, cause) in [
        (GroupMessageInput::default(), "v1"),
        (input("not MLS"), "MLS version"),
        (input(whole.slice(..whole.len() - 1)), "cut short"),
        (input(wire::private_message(b"", 1, ContentType::Application, b"")), "group id"),
    ] {
        assert_refused(peer.send(vec![application("a1"), bad]).await, Code::InvalidArgument, cause);
    }
    assert_eq!(peer.page(1, 0, 0).await.unwrap(), (vec![], 0));
}

#[tokio::test]
async fn group_messages_are_stored_in_order_without_repeats() {
    let peer = Peer::new(Binding::V3).await;
    let types = [ContentType::Application, ContentType::Proposal, ContentType::Commit];
    let batch = types.map(|content_type| message(content_type, "a1"));
    peer.send([batch.clone(), batch.clone()].concat()).await.unwrap();
    peer.send(batch.to_vec()).await.unwrap();

    let (stored, _) = peer.page(1, 0, 0).await.unwrap();
    assert!(stored.iter().map(|m| (m.id, m.is_commit)).eq([(1, false), (2, true), (3, true)]));
    for (stored, sent) in stored.into_iter().zip(batch) {
        assert!(stored.group_id == "a" && stored.sender_hmac == "h");
        assert!(stored.should_push && stored.created_ns > 0);
        assert_eq!(input(stored.data), sent);
    }
}

#[tokio::test]
async fn welcomes_are_checked_and_read_back() {
    let peer = Peer::new(Binding::V3).await;
    assert_refused(peer.welcome(vec![]).await, Code::InvalidArgument, "batch");
    for (bad, cause) in [
        (WelcomeMessageInput::default(), "version"),
        (welcome(|w| w.installation_key.clear()), "installation_key"),
        (welcome(|w| w.data.clear()), "data"),
        (welcome(|w| w.hpke_public_key.clear()), "hpke_public_key"),
    ] {
        assert_refused(peer.welcome(vec![bad]).await, Code::InvalidArgument, cause);
    }

    let symmetric =
        welcome(|w| (w.data, w.hpke_public_key, w.wrapper_algorithm) = ("2".into(), "".into(), 3));
    let pointer =
        welcome_message_input::Version::WelcomePointer(welcome_message_input::WelcomePointer {
            installation_key: "A".into(),
            welcome_pointer: "pointer".into(),
            hpke_public_key: "key".into(),
            wrapper_algorithm: 2,
        });
    let pointer = WelcomeMessageInput { version: Some(pointer) };
    peer.publish("a1").await;
    peer.welcome(vec![welcome(|_| {}), welcome(|_| {}), symmetric, pointer]).await.unwrap();

    let request = QueryWelcomeMessagesRequest { installation_key: "A".into(), paging_info: None };
    let page = peer.mls().query_welcome_messages(request).await.unwrap().into_inner();
    let read = page.messages.into_iter().map(|message| match message.version.unwrap() {
        welcome_message::Version::V1(w) => (w.id, w.wrapper_algorithm, w.welcome_metadata),
        welcome_message::Version::WelcomePointer(p) => {
            (p.id, p.wrapper_algorithm, p.welcome_pointer)
        }
    });
    let expected = [(3, 2, "pointer".into()), (2, 3, "metadata".into()), (1, 1, "metadata".into())];
    assert_eq!(Vec::from_iter(read), expected);
}

#[tokio::test]
async fn pages_are_full_until_the_last() {
    let peer = Peer::new(Binding::V3).await;
    peer.send((1..=130).map(|index| application(&index.to_string())).collect()).await.unwrap();
    for ((direction, limit, cursor), ids, next) in [
        ((1, 0, 0), Vec::from_iter(1..=100), 100),
        ((1, 101, 100), Vec::from_iter(101..=130), 0),
        ((1, 2, 128), vec![129, 130], 130),
        ((1, 2, u64::MAX), vec![], 0),
        ((0, 2, 0), vec![130, 129], 129),
        ((2, 3, 3), vec![2, 1], 0),
    ] {
        let (page, cursor) = peer.page(direction, limit, cursor).await.unwrap();
        assert_eq!((Vec::from_iter(page.iter().map(|message| message.id)), cursor), (ids, next));
    }
    let nameless = peer.mls().query_group_messages(QueryGroupMessagesRequest::default()).await;
    assert_refused(nameless, Code::InvalidArgument, "group_id");
}

#[tokio::test]
async fn a_page_that_is_too_large_is_refused_and_not_cut() {
    let peer = Peer::new(Binding::V3).await;
    for body in ["a1", "a2", "a3", "a4"] {
        peer.publish_padded(body, 9 * MIB).await.unwrap();
    }
    assert_refused(peer.page(1, 100, 0).await, Code::ResourceExhausted, "ask for less");
    assert_eq!(peer.page(1, 2, 0).await.unwrap().1, 2);
}

#[tokio::test]
async fn the_newest_messages_come_in_request_order() {
    let peer = Peer::new(Binding::V3).await;
    peer.publish("a1 b1 a2").await;
    for include_content in [true, false] {
        let group_ids = vec!["b".into(), "z".into(), "a".into()];
        let request = GetNewestGroupMessageRequest { group_ids, include_content };
        let newest = peer.mls().get_newest_group_message(request).await.unwrap().into_inner();
        let newest = newest.responses.into_iter().map(|response| response.group_message.map(v1));
        let newest = newest.map(|message| message.map(|m| (m.id, !m.data.is_empty())));
        assert!(newest.eq([Some((2, include_content)), None, Some((3, include_content))]));
    }
}

#[tokio::test]
async fn the_largest_batch_reaches_a_healthy_reader_and_replays() {
    let _clock = crate::harness::freeze_clock();
    let peer = Peer::new(Binding::V3).await;
    let mut stream = peer.follow("a").await;
    let as_published = |index: u32| {
        let data =
            wire::private_message(b"a", 0, ContentType::Application, index.to_string().as_bytes());
        let v1 =
            group_message_input::V1 { data, sender_hmac: vec![2; 32].into(), should_push: true };
        GroupMessageInput { version: Some(group_message_input::Version::V1(v1)) }
    };
    let batch: Vec<_> = (0..=100_000).map(as_published).collect();
    assert_refused(peer.send(batch.clone()).await, Code::ResourceExhausted, "100000 envelopes");
    peer.send(batch[1..].to_vec()).await.unwrap();

    let words = |tag| String::from_iter((1..=100_000).map(|index| format!("{tag}:{index} ")));
    stream.expect(&words(0)).await;
    stream.mutate(add(2, "a"));
    stream.expect(&words(2)).await;
}

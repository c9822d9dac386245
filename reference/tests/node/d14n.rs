//! The rules of d14n's publishes and queries.

use bytes::Bytes;
use k256::ecdsa::{Signature, SigningKey};
use lockstep_reference::node::store::Draft;
use lockstep_reference::wire::associations::RecoverableEcdsaSignature;
use lockstep_reference::wire::d14n::publish_api_client::PublishApiClient;
use lockstep_reference::wire::d14n::query_api_client::QueryApiClient;
use lockstep_reference::wire::d14n::replication_api_client::ReplicationApiClient;
use lockstep_reference::wire::d14n::*;
use lockstep_reference::wire::envelopes::client_envelope::Payload;
use lockstep_reference::wire::envelopes::*;
use lockstep_reference::wire::metadata::GetSyncCursorRequest;
use lockstep_reference::wire::metadata::metadata_api_client::MetadataApiClient;
use lockstep_reference::wire::{ContentType, MAX_MESSAGE_BYTES, Payer};
use prost::Message;
use sha3::{Digest, Keccak256};

use crate::harness::{Binding, Code, MIB, Peer, Status, assert_refused, topic};
use crate::identity::key_package;
use crate::v3::{input, message};

fn client(topic: &'static str, payload: Payload) -> ClientEnvelope {
    let aad = AuthenticatedData { target_topic: topic.into(), depends_on: None };
    ClientEnvelope { aad: Some(aad), payload: Some(payload) }
}

fn welcome(topic: &'static str) -> ClientEnvelope {
    client(topic, Payload::WelcomeMessage(Default::default()))
}

fn signed(envelope: ClientEnvelope) -> PayerEnvelope {
    Payer::from_seed(b"payer").sign(&envelope, 100)
}

fn good() -> PayerEnvelope {
    signed(welcome("\x01A"))
}

fn with_signature(bytes: Vec<u8>) -> PayerEnvelope {
    let payer_signature = Some(RecoverableEcdsaSignature { bytes: bytes.into() });
    PayerEnvelope { payer_signature, ..good() }
}

fn cursor(entries: impl IntoIterator<Item = (u32, u64)>) -> Option<Cursor> {
    Some(Cursor { node_id_to_sequence_id: entries.into_iter().collect() })
}

fn unsigned(envelope: &OriginatorEnvelope) -> UnsignedOriginatorEnvelope {
    UnsignedOriginatorEnvelope::decode(&envelope.unsigned_originator_envelope[..]).unwrap()
}

fn positions(envelopes: &[OriginatorEnvelope]) -> Vec<(u32, u64)> {
    envelopes
        .iter()
        .map(unsigned)
        .map(|e| (e.originator_node_id, e.originator_sequence_id))
        .collect()
}

fn on_topics(topics: &[&'static str]) -> EnvelopesQuery {
    EnvelopesQuery {
        topics: topics.iter().map(|&topic| topic.into()).collect(),
        ..Default::default()
    }
}

fn from_nodes(originator_node_ids: Vec<u32>) -> EnvelopesQuery {
    EnvelopesQuery { originator_node_ids, ..Default::default() }
}

impl Peer {
    async fn pay(
        &self,
        payer_envelopes: Vec<PayerEnvelope>,
    ) -> Result<Vec<OriginatorEnvelope>, Status> {
        let request = PublishPayerEnvelopesRequest { payer_envelopes };
        let mut client = PublishApiClient::new(self.channel.clone());
        Ok(client.publish_payer_envelopes(request).await?.into_inner().originator_envelopes)
    }

    async fn query(&self, query: EnvelopesQuery, limit: u32) -> Result<Vec<(u32, u64)>, Status> {
        let mut client =
            QueryApiClient::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let page =
            client.query_envelopes(QueryEnvelopesRequest { query: Some(query), limit }).await?;
        Ok(positions(&page.get_ref().envelopes))
    }

    /// Stores envelopes on topic `a` as if they had come from another originator.
    async fn replicate(&self, originator_node_id: u32, count: usize) {
        let seal = move |position: crate::harness::Position| {
            let unsigned = UnsignedOriginatorEnvelope {
                originator_node_id,
                originator_sequence_id: position.id,
                ..Default::default()
            };
            let unsigned_originator_envelope = unsigned.encode_to_vec().into();
            OriginatorEnvelope { unsigned_originator_envelope, proof: None }.encode_to_vec().into()
        };
        let draft = |_| Draft { topic: topic('a'), digest: None, seal: Box::new(seal) };
        let drafts = (0..count).map(draft).collect();
        self.store.inner.append(Binding::D14n, originator_node_id, drafts).await.unwrap();
    }
}

#[tokio::test]
async fn a_bad_envelope_refuses_its_whole_batch() {
    let peer = Peer::new(Binding::D14n).await;
    assert_refused(peer.pay(vec![]).await, Code::InvalidArgument, "batch");

    let group = |input| signed(client("\0a", Payload::GroupMessage(input)));
    let retention = |message_retention_days| PayerEnvelope { message_retention_days, ..good() };
    let signature = good().payer_signature.unwrap().bytes;
    for (bad, cause) in [
        (PayerEnvelope { unsigned_client_envelope: vec![0xff].into(), ..good() }, "decode"),
        (signed(ClientEnvelope { aad: None, ..welcome("\x01A") }), "aad"),
        (signed(ClientEnvelope { payload: None, ..welcome("\x01A") }), "payload"),
        (signed(welcome("\x01")), "shorter than two bytes"),
        (signed(welcome("\0a")), "kind 0"),
        (signed(welcome("\x06a")), "kind 6"),
        (Payer::from_seed(b"payer").sign(&welcome("\x01A"), 200), "originator 200"),
        (PayerEnvelope { payer_signature: None, ..good() }, "signature"),
        (with_signature(signature[1..].to_vec()), "signature"),
        (with_signature([&signature[..64], &[27]].concat()), "signature"),
        (Payer::from_seed(b"other").sign(&welcome("\x01A"), 100), "different payers"),
        (retention(0), "retention"),
        (retention(1), "retention"),
        (retention(366), "retention"),
        (signed(client("\x02a", Payload::IdentityUpdate(Bytes::new()))), "chain"),
        (signed(client("\x03a", Payload::UploadKeyPackage(Bytes::new()))), "key_package"),
        (signed(client("\x04a", Payload::PayerReport(Bytes::new()))), "reserved"),
        (signed(client("\x05a", Payload::PayerReportAttestation(Bytes::new()))), "reserved"),
        (group(input("not MLS")), "MLS version"),
        (group(message(ContentType::Proposal, "")), "chain"),
        (group(message(ContentType::Commit, "")), "chain"),
    ] {
        assert_refused(peer.pay(vec![good(), bad]).await, Code::InvalidArgument, cause);
    }
    assert_eq!(peer.query(from_nodes(vec![100]), 0).await.unwrap(), []);
}

#[tokio::test]
async fn one_counter_numbers_every_topic_and_repeats_are_stored() {
    let peer = Peer::new(Binding::D14n).await;
    let key_package = Payload::UploadKeyPackage(key_package(1, 0).encode_to_vec().into());
    let mut batch = vec![
        signed(client("\x03k", key_package)),
        signed(client("\0other", Payload::GroupMessage(message(ContentType::Application, "")))),
    ];
    for message_retention_days in [2, 365, 365, u32::MAX] {
        batch.push(PayerEnvelope { message_retention_days, ..good() });
    }
    let stored = peer.pay(batch.clone()).await.unwrap();
    assert_eq!(positions(&stored), Vec::from_iter((1..=6).map(|id| (100, id))));
    for (stored, sent) in stored.iter().zip(batch) {
        assert_eq!(unsigned(stored).payer_envelope_bytes, sent.encode_to_vec());
    }
}

/// A wrong digest would still yield some key, so this signs by hand with the key of [`good`].
#[tokio::test]
async fn a_payer_signs_the_target_and_the_client_envelope_with_either_s() {
    let peer = Peer::new(Binding::D14n).await;
    let key = SigningKey::from_bytes(&Keccak256::digest("payer")).unwrap();
    let text = [b"target|\0\0\0\x64payer|", &good().unsigned_client_envelope[..]].concat();
    let (low, id) = key.sign_prehash_recoverable(&Keccak256::digest(text)).unwrap();
    let high = Signature::from_scalars(low.r(), -low.s()).unwrap();
    let by_hand = [(low, id.to_byte()), (high, id.to_byte() ^ 1)]
        .map(|(signature, id)| with_signature([&signature.to_bytes()[..], &[id]].concat()));
    peer.pay([&[good()], &by_hand[..]].concat()).await.unwrap();
}

#[tokio::test]
async fn depends_on_names_what_the_node_has_from_the_chain() {
    let peer = Peer::new(Binding::D14n).await;
    peer.replicate(0, 2).await;
    let depending = async |entry| {
        let mut envelope = welcome("\x01A");
        envelope.aad.as_mut().unwrap().depends_on = cursor([entry]);
        peer.pay(vec![signed(envelope)]).await
    };
    depending((0, 2)).await.unwrap();
    assert_refused(depending((0, 3)).await, Code::InvalidArgument, "lacks");
    assert_refused(depending((1, 0)).await, Code::InvalidArgument, "lacks");
    assert_refused(depending((100, 1)).await, Code::InvalidArgument, "is a node");
}

#[tokio::test]
async fn a_query_selects_by_topic_or_originator_above_its_cursor() {
    let peer = Peer::new(Binding::D14n).await;
    peer.publish("a1 b1 a2").await;
    peer.replicate(200, 1_001).await;
    let seen = |query| EnvelopesQuery { last_seen: cursor([(100, 1), (200, 1_000)]), ..query };
    for (query, limit, expected) in [
        (on_topics(&["\0a"]), 3, vec![(100, 1), (100, 3), (200, 1)]),
        (seen(on_topics(&["\0a", "\0b"])), 0, vec![(100, 2), (100, 3), (200, 1_001)]),
        (seen(from_nodes(vec![100])), 0, vec![(100, 2), (100, 3)]),
        (EnvelopesQuery::default(), 0, vec![]),
    ] {
        assert_eq!(peer.query(query, limit).await.unwrap(), expected);
    }
    for limit in [0, 1_001] {
        assert_eq!(peer.query(from_nodes(vec![200]), limit).await.unwrap().len(), 1_000);
    }

    let mut metadata = MetadataApiClient::new(peer.channel.clone());
    let synced = metadata.get_sync_cursor(GetSyncCursorRequest {}).await.unwrap().into_inner();
    assert_eq!(synced.latest_sync, cursor([(100, 3), (200, 1_001)]));
}

#[tokio::test]
async fn a_query_may_reach_its_limits_and_not_pass_them() {
    let peer = Peer::new(Binding::D14n).await;
    let queries = |excess: u32| {
        let long = vec![vec![0; 128 + excess as usize].into()];
        let last_seen = cursor((0..100 + excess).map(|node| (node, 1)));
        [
            (from_nodes((0..10_000 + excess).collect()), "10000 topics or originators"),
            (EnvelopesQuery { topics: long, ..Default::default() }, "128 bytes"),
            (EnvelopesQuery { last_seen, ..on_topics(&["\0a"]) }, "100 cursor entries"),
            (
                EnvelopesQuery { topics: vec!["\0a".into()], ..from_nodes((0..excess).collect()) },
                "both",
            ),
        ]
    };
    for ((at_limit, cause), (past, _)) in queries(0).into_iter().zip(queries(1)) {
        peer.query(at_limit, 0).await.unwrap();
        assert_refused(peer.query(past, 0).await, Code::InvalidArgument, cause);
    }
}

#[tokio::test]
async fn a_page_ends_where_a_message_is_full() {
    let peer = Peer::new(Binding::D14n).await;
    for body in ["a1", "a2", "a3"] {
        peer.publish_padded(body, 9 * MIB).await.unwrap();
    }
    assert_eq!(peer.query(on_topics(&["\0a"]), 0).await.unwrap(), [(100, 1), (100, 2)]);
}

#[tokio::test]
async fn the_replication_api_has_twins_of_both_calls() {
    let peer = Peer::new(Binding::D14n).await;
    let mut twins = ReplicationApiClient::new(peer.channel.clone());
    let request = PublishPayerEnvelopesRequest { payer_envelopes: vec![good()] };
    let published = twins.publish_payer_envelopes(request).await.unwrap().into_inner();
    let request = QueryEnvelopesRequest { query: Some(on_topics(&["\x01A"])), limit: 0 };
    let page = twins.query_envelopes(request).await.unwrap().into_inner();
    assert_eq!(page.envelopes, published.originator_envelopes);
}

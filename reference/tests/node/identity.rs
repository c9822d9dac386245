//! Identity updates and key packages.

use bytes::Bytes;
use lockstep_reference::wire::associations::*;
use lockstep_reference::wire::identity::identity_api_client::IdentityApiClient;
use lockstep_reference::wire::identity::*;
use lockstep_reference::wire::v3::*;
use prost::Message;

use crate::harness::{Binding, Code, Peer, assert_refused};

/// The start of a key package whose leaf has this signature key.
pub(crate) fn key_package(installation_key: u8, rest: u8) -> UploadKeyPackageRequest {
    let bytes = vec![0, 1, 0, 3, 1, 0xaa, 1, 0xbb, 1, installation_key, rest];
    let upload = KeyPackageUpload { key_package_tls_serialized: bytes.into() };
    UploadKeyPackageRequest { key_package: Some(upload) }
}

/// An update with a field that the node does not know, and must keep.
fn update(inbox_id: &str, creator: Option<&str>) -> Bytes {
    let create = creator.map(|creator| CreateInbox { initial_identifier: creator.into() });
    let actions = vec![IdentityAction { kind: create.map(identity_action::Kind::CreateInbox) }];
    let known = IdentityUpdate { actions, inbox_id: inbox_id.into() }.encode_to_vec();
    [known, vec![0x10, 0x07]].concat().into()
}

#[tokio::test]
async fn updates_are_kept_whole_and_name_their_inbox() {
    let peer = Peer::new(Binding::V3).await;
    let mut client = IdentityApiClient::new(peer.channel.clone());
    let (first, second) = (update("one", Some("0xa")), update("one", None));
    for identity_update in [first.clone(), first.clone(), update("two", None), second.clone()] {
        client
            .publish_identity_update(PublishIdentityUpdateRequest { identity_update })
            .await
            .unwrap();
    }
    let nameless = PublishIdentityUpdateRequest { identity_update: update("", None) };
    let refused = client.publish_identity_update(nameless).await;
    assert_refused(refused, Code::InvalidArgument, "inbox_id");

    let requests = [("one", 0), ("none", 0), ("one", 1)].map(|(inbox_id, sequence_id)| {
        get_identity_updates_request::Request { inbox_id: inbox_id.into(), sequence_id }
    });
    let request = GetIdentityUpdatesRequest { requests: requests.into() };
    let logs = client.get_identity_updates(request).await.unwrap().into_inner().responses;
    let logs =
        logs.into_iter().map(|log| Vec::from_iter(log.updates.into_iter().map(|u| u.update)));
    assert_eq!(Vec::from_iter(logs), [vec![first, second.clone()], vec![], vec![second]]);

    let requests = ["0xb", "0xa"].map(|identifier| get_inbox_ids_request::Request {
        identifier: identifier.into(),
        identifier_kind: 1,
    });
    let found = client.get_inbox_ids(GetInboxIdsRequest { requests: requests.into() }).await;
    let found = found.unwrap().into_inner().responses;
    let found = found.iter().map(|r| (&*r.identifier, r.identifier_kind, r.inbox_id.as_deref()));
    assert_eq!(Vec::from_iter(found), [("0xb", 1, None), ("0xa", 1, Some("one"))]);
}

#[tokio::test]
async fn the_latest_key_package_wins() {
    let peer = Peer::new(Binding::V3).await;
    for (key, rest) in [(1, 0), (2, 0), (1, 1), (2, 1), (2, 0)] {
        peer.mls().upload_key_package(key_package(key, rest)).await.unwrap();
    }
    let empty = UploadKeyPackageRequest { key_package: Some(KeyPackageUpload::default()) };
    assert_refused(peer.mls().upload_key_package(empty).await, Code::InvalidArgument, "cut short");

    let installation_keys = [2, 3, 1].map(|key| vec![key].into()).into();
    let fetched =
        peer.mls().fetch_key_packages(FetchKeyPackagesRequest { installation_keys }).await;
    let fetched = fetched.unwrap().into_inner().key_packages;
    let ends = fetched.iter().map(|package| package.key_package_tls_serialized.last_chunk());
    assert!(ends.eq([Some(&[2, 0]), None, Some(&[1, 1])]));
}

//! Each unary call of a node in memory, on loopback. The first byte picks the call. One more than
//! there are calls makes the rest a client envelope, which is signed and published.

#![no_main]

use std::sync::LazyLock;

use bytes::Bytes;
use lockstep_reference::node::{Config, Node};
use lockstep_reference::wire::envelopes::ClientEnvelope;
use lockstep_reference::wire::{Payer, RawCodec, d14n};
use prost::Message;
use tokio::runtime::{Builder, Runtime};
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request};

const PATHS: [&str; 12] = [
    "/xmtp.xmtpv4.message_api.PublishApi/PublishPayerEnvelopes",
    "/xmtp.xmtpv4.message_api.QueryApi/QueryEnvelopes",
    "/xmtp.mls.api.v1.MlsApi/SendGroupMessages",
    "/xmtp.mls.api.v1.MlsApi/SendWelcomeMessages",
    "/xmtp.mls.api.v1.MlsApi/QueryGroupMessages",
    "/xmtp.mls.api.v1.MlsApi/QueryWelcomeMessages",
    "/xmtp.mls.api.v1.MlsApi/GetNewestGroupMessage",
    "/xmtp.mls.api.v1.MlsApi/UploadKeyPackage",
    "/xmtp.mls.api.v1.MlsApi/FetchKeyPackages",
    "/xmtp.identity.api.v1.IdentityApi/PublishIdentityUpdate",
    "/xmtp.identity.api.v1.IdentityApi/GetIdentityUpdates",
    "/xmtp.identity.api.v1.IdentityApi/GetInboxIds",
];

static NODE: LazyLock<(Runtime, Channel, Node)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let mut config = Config::default();
    config.listen.set_port(0);
    let node = runtime.block_on(Node::start(config)).unwrap();
    let endpoint = Endpoint::from_shared(format!("http://{}", node.address())).unwrap();
    let channel = runtime.block_on(endpoint.connect()).unwrap();
    (runtime, channel, node)
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [call, body @ ..] = data else { return };
    let (path, body) = match PATHS.get(usize::from(*call) % (PATHS.len() + 1)) {
        Some(path) => (*path, Bytes::copy_from_slice(body)),
        None => {
            let Ok(envelope) = ClientEnvelope::decode(body) else { return };
            let payer_envelopes = vec![Payer::from_seed(b"fuzz").sign(&envelope, 100)];
            (
                PATHS[0],
                d14n::PublishPayerEnvelopesRequest { payer_envelopes }.encode_to_vec().into(),
            )
        }
    };
    let (runtime, channel, _) = &*NODE;
    let answer = runtime.block_on(async {
        let mut grpc = Grpc::new(channel.clone()).max_decoding_message_size(usize::MAX);
        grpc.ready().await.unwrap();
        grpc.unary(Request::new(body), path.parse().unwrap(), RawCodec).await
    });
    // These would say that the input broke the node or its store.
    let broken = [Code::Unavailable, Code::Unknown, Code::Cancelled];
    assert!(!answer.as_ref().is_err_and(|status| broken.contains(&status.code())), "{answer:?}");
});

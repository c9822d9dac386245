//! What a v3 publish must satisfy, and what is stored for it.

use bytes::Bytes;
use prost::Message;
use sha2::{Digest, Sha256};

use super::{check_frameable, require, unix_ns};
use crate::cores::subscribe::Topic;
use crate::shells::node::refusal::Refusal;
use crate::shells::node::store::Draft;
use crate::shells::wire::message_contents::WelcomeWrapperAlgorithm;
use crate::shells::wire::topic::{GROUP, KEY_PACKAGE, WELCOME, topic};
use crate::shells::wire::v3::*;
use crate::shells::wire::{ContentType, mls, mls_header};

pub(super) fn group_message(input: GroupMessageInput) -> Result<Draft, Refusal> {
    let group_message_input::Version::V1(input) = input.version.ok_or(Refusal::Missing("v1"))?;
    let header = mls_header(&input.data)?;
    mls::ciphertext(&input.data)?;
    require("the group id", header.group_id)?;

    let message = group_message::V1 {
        group_id: input.data.slice_ref(header.group_id),
        is_commit: header.content_type != ContentType::Application,
        data: input.data,
        sender_hmac: input.sender_hmac,
        should_push: input.should_push,
        ..Default::default()
    };
    check_frameable([message.encoded_len()])?;
    Ok(draft(topic(GROUP, &message.group_id), &message.data.clone(), move |id, created_ns| {
        let message = group_message::V1 { id, created_ns, ..message };
        GroupMessage { version: Some(group_message::Version::V1(message)) }
    }))
}

pub(super) fn welcome(input: WelcomeMessageInput) -> Result<Draft, Refusal> {
    check_frameable([input.encoded_len()])?;
    match input.version.ok_or(Refusal::Missing("the welcome's version"))? {
        welcome_message_input::Version::V1(input) => welcome_v1(input),
        welcome_message_input::Version::WelcomePointer(input) => welcome_pointer(input),
    }
}

/// The latest upload wins, so a repeat is stored again.
pub(super) fn key_package(request: UploadKeyPackageRequest) -> Result<Draft, Refusal> {
    let upload = request.key_package.ok_or(Refusal::Missing("key_package"))?;
    let key_package = upload.key_package_tls_serialized;
    check_frameable([key_package.len()])?;
    let key = mls::installation_key(&key_package)?;
    require("the installation key", key)?;
    Ok(Draft { topic: topic(KEY_PACKAGE, key), digest: None, seal: Box::new(|_| key_package) })
}

/// Is dropped if the topic has the same `data` already. `seal` is given the id and the time.
pub(super) fn draft<M: Message>(
    topic: Topic,
    data: &[u8],
    seal: impl FnOnce(u64, u64) -> M + Send + 'static,
) -> Draft {
    Draft {
        topic,
        digest: Some(Sha256::digest(data).into()),
        seal: Box::new(|position| Bytes::from(seal(position.id, unix_ns()).encode_to_vec())),
    }
}

fn welcome_v1(input: welcome_message_input::V1) -> Result<Draft, Refusal> {
    require("installation_key", &input.installation_key)?;
    require("data", &input.data)?;
    let algorithm = match input.wrapper_algorithm() {
        WelcomeWrapperAlgorithm::Unspecified => WelcomeWrapperAlgorithm::Curve25519,
        algorithm => algorithm,
    };
    if algorithm != WelcomeWrapperAlgorithm::SymmetricKey {
        require("hpke_public_key", &input.hpke_public_key)?;
    }
    let topic = topic(WELCOME, &input.installation_key);
    let data = input.data.clone();
    Ok(draft(topic, &data, move |id, created_ns| {
        let welcome = welcome_message::V1 {
            id,
            created_ns,
            installation_key: input.installation_key,
            data: input.data,
            hpke_public_key: input.hpke_public_key,
            wrapper_algorithm: algorithm.into(),
            welcome_metadata: input.welcome_metadata,
        };
        WelcomeMessage { version: Some(welcome_message::Version::V1(welcome)) }
    }))
}

fn welcome_pointer(input: welcome_message_input::WelcomePointer) -> Result<Draft, Refusal> {
    require("installation_key", &input.installation_key)?;
    require("welcome_pointer", &input.welcome_pointer)?;
    require("hpke_public_key", &input.hpke_public_key)?;
    let topic = topic(WELCOME, &input.installation_key);
    let data = input.welcome_pointer.clone();
    Ok(draft(topic, &data, move |id, created_ns| {
        let pointer = welcome_message::WelcomePointer {
            id,
            created_ns,
            installation_key: input.installation_key,
            welcome_pointer: input.welcome_pointer,
            hpke_public_key: input.hpke_public_key,
            wrapper_algorithm: input.wrapper_algorithm,
        };
        WelcomeMessage { version: Some(welcome_message::Version::WelcomePointer(pointer)) }
    }))
}

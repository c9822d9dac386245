//! The rules of identity logs, on updates that no careful client would sign.

use ed25519_dalek::SigningKey;
use prost::Message;

use super::identity_update::{Action, Member, Signer, grant, revoke, sign, text};
use super::*;
use crate::cores::components::InboxId;

fn owner(number: u8) -> Owner {
    Owner::from_bytes(&[number; 32]).unwrap()
}

fn device(number: u8) -> SigningKey {
    SigningKey::from_bytes(&[number; 32])
}

fn key(number: u8) -> Installation {
    device(number).verifying_key().to_bytes()
}

fn inbox() -> InboxId {
    owner(1).inbox()
}

/// The log of owner 1 with device 1, and then these updates. Its sequence ids are 10, 20 and so on.
fn log_with(updates: &[Vec<u8>]) -> IdentityLog {
    let first = grant(&owner(1), &device(1), true, 0);
    let updates = [&first].into_iter().chain(updates).map(Vec::as_slice);
    let mut log = IdentityLog::default();
    log.extend(inbox(), (10..).step_by(10).zip(updates));
    log
}

fn update(action: Action, authority: Signer, newcomer: Signer) -> Vec<u8> {
    sign(inbox(), 0, &[action], authority, newcomer)
}

fn link(number: u8) -> Vec<u8> {
    let address = Member::Address(owner(number).address());
    update(Action::Add(address), Signer::Owner(&owner(1)), Signer::Owner(&owner(number)))
}

fn add_device(number: u8, authority: Signer) -> Vec<u8> {
    let action = Action::Add(Member::Installation(key(number)));
    update(action, authority, Signer::Installation(&device(number)))
}

fn hand_over(to: u8, by: u8) -> Vec<u8> {
    let by = owner(by);
    update(Action::ChangeRecovery(owner(to).address()), Signer::Owner(&by), Signer::Owner(&by))
}

#[test]
fn an_owner_has_its_ethereum_address() {
    let mut one = [0; 32];
    one[31] = 1;
    let address = Owner::from_bytes(&one).unwrap().address();
    assert_eq!(address, "0x7e5f4552091a69125d5dfcb7b8c2659029395bdf");
    assert!(Owner::from_bytes(&[0; 32]).is_none());
}

#[test]
fn the_signed_text_is_xmtps() {
    let actions = [
        Action::Create { address: "0xab".into(), nonce: 1 },
        Action::Add(Member::Installation([0xcd; 32])),
    ];
    let expected = format!(
        "XMTP : Authenticate to inbox\n\nInbox ID: {}\nCurrent time: 2026-07-26T09:00:00Z\n\n\
         - Create inbox\n  (Owner: 0xab)\n- Grant messaging access to app\n  (ID: {})\n\n\
         For more info: https://xmtp.org/signatures",
        "ef".repeat(32),
        "cd".repeat(32),
    );
    assert_eq!(text(InboxId([0xef; 32]), 1_785_056_400_999_999_999, &actions), expected);
}

#[test]
fn a_log_gives_the_installations_of_each_entry() {
    let unlink = Action::Revoke(Member::Address(owner(2).address()));
    let log = log_with(&[
        link(2),
        add_device(2, Signer::Owner(&owner(2))),
        update(unlink, Signer::Owner(&owner(1)), Signer::Owner(&owner(1))),
        hand_over(3, 1),
        revoke(&owner(3), inbox(), key(1), 0),
    ]);
    let logs = Logs([(inbox(), log)].into());
    assert_eq!(logs.at(inbox(), 20), Ok([key(1)].into()));
    assert_eq!(logs.at(inbox(), 30), Ok([key(1), key(2)].into()));
    // The address has taken its installation with it.
    assert_eq!(logs.at(inbox(), 40), Ok([key(1)].into()));
    assert_eq!(logs.at(inbox(), 60), Ok([].into()));
    assert_eq!(logs.at(inbox(), 25), Err(Obstacle::IdentityLog(inbox()).into()));
    assert_eq!(logs.at(inbox(), 61), Err(Objection::Missing(vec![inbox()])));
}

#[test]
fn a_log_ends_at_an_update_that_is_not_valid() {
    let second = grant(&owner(1), &device(2), false, 0);
    let impostor = Action::Add(Member::Installation(key(2)));
    let mut damaged = second.clone();
    damaged[120] ^= 1;
    let cases = [
        ("a second creation", vec![grant(&owner(1), &device(2), true, 1 << 40)]),
        ("another inbox's update", vec![grant(&owner(2), &device(2), false, 0)]),
        ("a grant by a stranger", vec![add_device(2, Signer::Owner(&owner(2)))]),
        ("a grant by an installation", vec![add_device(2, Signer::Installation(&device(1)))]),
        (
            "a grant that its newcomer has not signed",
            vec![update(impostor, Signer::Owner(&owner(1)), Signer::Installation(&device(3)))],
        ),
        ("a damaged grant", vec![damaged]),
        ("a revocation by a linked address", vec![link(2), revoke(&owner(2), inbox(), key(1), 0)]),
        ("a new recovery address by a linked one", vec![link(2), hand_over(2, 2)]),
        (
            "a revocation by a former recovery address",
            vec![hand_over(2, 1), revoke(&owner(1), inbox(), key(1), 0)],
        ),
        ("a replayed grant", vec![second.clone(), revoke(&owner(1), inbox(), key(2), 0), second]),
        ("no protobuf", vec![vec![0xff]]),
    ];
    for (name, updates) in cases {
        let log = log_with(&updates);
        assert_eq!(log.latest(), 10 * updates.len() as u64, "{name}");
        assert_eq!(log.obstacle(inbox()), Some(Obstacle::IdentityLog(inbox())), "{name}");
        assert_eq!(log.installations(), [key(1)].into(), "{name}");
    }
}

#[test]
fn nobody_creates_the_inbox_of_another() {
    for address in [owner(1).address(), owner(2).address()] {
        let stranger = owner(2);
        let create = Action::Create { address, nonce: 1 };
        let update = update(create, Signer::Owner(&stranger), Signer::Owner(&stranger));
        assert!(!IdentityLog::default().would_take(inbox(), &update));
    }
}

#[test]
fn a_signature_of_another_scheme_is_told_from_a_false_one() {
    let mut update = proto::IdentityUpdate::decode(&link(2)[..]).unwrap();
    let Some(proto::ActionKind::Add(add)) = &mut update.actions[0].kind else { panic!() };
    // A passkey's signature is field 5, which decodes as none of the known kinds.
    add.new_member_signature = Some(proto::Signature::decode(&[0x2a, 0][..]).unwrap());
    let logs = Logs([(inbox(), log_with(&[update.encode_to_vec()]))].into());
    assert_eq!(logs.at(inbox(), 10), Ok([key(1)].into()));
    assert_eq!(logs.at(inbox(), 20), Err(Obstacle::SignatureScheme(inbox()).into()));
}

#[test]
fn a_welcome_must_have_exactly_the_listed_installations() {
    let logs = Logs([(inbox(), log_with(&[grant(&owner(1), &device(2), false, 0)]))].into());
    let mut listing = Listing { sequence_ids: [(inbox(), 20)].into(), ..Listing::default() };
    let [first, second, third] = [1, 2, 3].map(|number| Leaf { inbox: inbox(), key: key(number) });
    let claims_another = Leaf { inbox: owner(2).inbox(), ..second };
    let mismatch = Err(Objection::Invalid("InvalidGroupMembership"));

    assert_eq!(listing.check_leaves(&[first, second], &logs), Ok(()));
    assert_eq!(listing.check_leaves(&[first, second, third], &logs), mismatch);
    assert_eq!(listing.check_leaves(&[first, claims_another], &logs), mismatch);
    assert_eq!(listing.check_leaves(&[first], &logs), mismatch);
    listing.failed.insert(key(2).into());
    assert_eq!(listing.check_leaves(&[first], &logs), Ok(()));
}

#[test]
fn only_plain_text_is_decoded() {
    let text = content::decode(b"group", &content::encode(content::text("é"), b"key")).unwrap();
    assert_eq!((&text.body[..], text.is_encoded), ("é".as_bytes(), false));

    let compressed = [content::text("é"), vec![0x28, 0]].concat();
    let other = content::decode(b"group", &content::encode(compressed.clone(), b"key")).unwrap();
    assert_eq!((other.body, other.is_encoded), (compressed, true));
    assert_ne!(other.id, text.id);
    assert_eq!(content::decode(b"group", b""), None);
}

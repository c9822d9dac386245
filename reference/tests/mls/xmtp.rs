//! Members with XMTP identities.

use lockstep_reference::components::{ComponentId, Rules};
use lockstep_reference::mls::{Obstacle, Owner, Standing, Update, refusal};
use lockstep_reference::wire::identity::PublishIdentityUpdateRequest;
use lockstep_reference::wire::identity::identity_api_client::IdentityApiClient;
use lockstep_reference::wire::v3::SendGroupMessagesRequest;
use lockstep_reference::wire::v3::mls_api_client::MlsApiClient;
use tonic::Code;

use super::gate::{Fate, Gate};
use super::*;

fn of(owner: &Owner) -> Options {
    let mut options = Options::default();
    options.owner = Some(owner.clone());
    options
}

impl Network {
    async fn install(&self, owner: &Owner) -> Client {
        let client = self.open(of(owner));
        client.register().await.unwrap();
        client
    }

    async fn create_xmtp(&self, is_migrated: bool) -> Group {
        let client = self.install(&Owner::generate()).await;
        if is_migrated { client.create_group() } else { client.create_legacy_group().await }
            .unwrap()
    }
}

async fn joined(client: &Client, group: &Group) -> Group {
    client.sync().await.unwrap();
    client.group(group.id()).unwrap()
}

#[tokio::test]
async fn an_inbox_gains_and_loses_installations() {
    let network = Network::start().await;
    for is_migrated in [false, true] {
        let alice = network.create_xmtp(is_migrated).await;
        let owner = Owner::generate();
        let phone = network.install(&owner).await;
        let laptop = network.install(&owner).await;
        apply(&alice, Request::Add(vec![owner.inbox()])).await;
        let phone = joined(&phone, &alice).await;
        let laptop = joined(&laptop, &alice).await;
        apply(&phone, send("one")).await;

        // Whoever makes the next request lets the new one in, and puts the revoked one out.
        let tablet = network.install(&owner).await;
        tablet.revoke(&owner, phone.client().installation()).await.unwrap();
        apply(&alice, send("two")).await;
        let tablet = joined(&tablet, &alice).await;
        assert!(matches!(phone.sync().await, Err(Error::Removed)));
        assert!(matches!(phone.client().register().await, Err(Error::Revoked)));
        assert_agree(&[&alice, &laptop, &tablet]).await;
        assert_eq!(texts(&phone), ["one"]);
        assert_eq!(texts(&laptop), ["one", "two"]);
        assert_eq!(texts(&tablet), ["two"]);
        assert_eq!(laptop.messages().unwrap()[0].sender, owner.inbox());
        let state = alice.state().unwrap();
        assert_eq!((state.members.len(), state.installations.len()), (2, 3));

        apply(&alice, Request::Remove(vec![owner.inbox()])).await;
        for gone in [laptop, tablet] {
            assert!(matches!(gone.sync().await, Err(Error::Removed)));
        }
    }
}

#[tokio::test]
async fn a_creator_brings_its_other_installations_with_its_first_request() {
    let network = Network::start().await;
    let owner = Owner::generate();
    let first = network.install(&owner).await;
    let group = network.install(&owner).await.create_group().unwrap();
    apply(&group, Request::name("mine")).await;
    assert_eq!(joined(&first, &group).await.state().unwrap().name(), Some("mine"));
}

#[tokio::test]
async fn a_late_message_of_a_revoked_installation_is_not_taken_for_its_successors() {
    let network = Network::start().await;
    let alice = network.create_xmtp(true).await;
    let owner = Owner::generate();
    let gate = Gate::open(&network.endpoint).await;
    let stolen = add(&alice, &gate.member(of(&owner))).await;

    let held = Arc::new(std::sync::Mutex::new(None));
    let kept = Arc::clone(&held);
    gate.rule(move |call| {
        if !call.is_send() {
            return Fate::Pass;
        }
        *kept.lock().unwrap() = Some(call.request.clone());
        Fate::Fail(Code::Unavailable)
    });
    ticket(stolen.run(send("late")).await);

    // One commit removes the old leaf, and puts the new one in its place.
    let successor = network.install(&owner).await;
    successor.revoke(&owner, stolen.client().installation()).await.unwrap();
    apply(&alice, Request::UpdateInstallations).await;
    let request: SendGroupMessagesRequest =
        prost::Message::decode(held.lock().unwrap().take().unwrap()).unwrap();
    let mut node = MlsApiClient::new(network.endpoint.connect_lazy());
    node.send_group_messages(request).await.unwrap();

    apply(&joined(&successor, &alice).await, send("new")).await;
    alice.sync().await.unwrap();
    assert_eq!(texts(&alice), ["new"]);
}

#[tokio::test]
async fn an_installation_without_a_key_package_is_listed_as_failed() {
    let network = Network::start().await;
    for is_migrated in [false, true] {
        let alice = network.create_xmtp(is_migrated).await;
        let owner = Owner::generate();
        let gate = Gate::open(&network.endpoint).await;
        gate.rule(
            |call| if call.method == "UploadKeyPackage" { Fate::Swallow } else { Fate::Pass },
        );
        gate.member(of(&owner)).register().await.unwrap();
        let added = alice.run(Request::Add(vec![owner.inbox()])).await;
        assert!(matches!(added, Err(Error::NoKeyPackage(inbox)) if inbox == owner.inbox()));

        // Newcomers accept the tree without it, and its inbox can still be removed.
        let bob = add(&alice, &network.open(of(&owner))).await;
        let carol = add(&bob, &network.open(of(&Owner::generate()))).await;
        apply(&alice, Request::Remove(vec![owner.inbox()])).await;
        assert_agree(&[&alice, &carol]).await;
        assert_eq!(carol.state().unwrap().members.len(), 2);
    }
}

#[tokio::test]
async fn migration_keeps_the_state_and_the_roles() {
    let network = Network::start().await;
    let alice = network.create_xmtp(false).await;
    let bob = add(&alice, &network.open(of(&Owner::generate()))).await;
    let disappear = Request::Write(ComponentId::DISAPPEAR_IN, 5_i64.to_be_bytes().into(), None);
    assert_eq!(bob.run(disappear.clone()).await.unwrap(), refused("InsufficientPermissions"));
    apply(&alice, Request::Update(vec![Update::admin(bob.client().inbox(), true).unwrap()])).await;
    apply(&bob, disappear.clone()).await;
    apply(&bob, Request::app_data("a", Some(Guard::Equals("".into())))).await;
    assert_eq!(bob.run(Request::Migrate).await.unwrap(), refused("InsufficientPermissions"));
    let before = bob.state().unwrap();
    assert!(!before.is_migrated);

    apply(&alice, Request::Migrate).await;
    apply(&alice, Request::Migrate).await;
    assert_agree(&[&alice, &bob]).await;
    let after = bob.state().unwrap();
    assert!(after.is_migrated);
    assert_eq!((after.epoch, &after.members), (before.epoch + 2, &before.members));
    for (id, value) in before.dictionary.iter() {
        assert_eq!(after.dictionary.get(id), Some(value), "{id:?}");
    }
    apply(&bob, disappear).await;
}

#[tokio::test]
async fn a_failed_query_of_identity_logs_holds_the_cursor_and_the_welcome() {
    let network = Network::start().await;
    let alice = network.create_xmtp(true).await;
    let gate = Gate::open(&network.endpoint).await;
    let bob = gate.member(of(&Owner::generate()));
    bob.register().await.unwrap();
    apply(&alice, Request::Add(vec![bob.inbox()])).await;

    // An answer without updates is what a replica that lags gives.
    gate.rule(|call| if call.method == "GetIdentityUpdates" { Fate::Swallow } else { Fate::Pass });
    bob.sync().await.unwrap();
    let invitation = bob.invitations().remove(0);
    assert!(bob.groups().is_empty() && !invitation.is_verified);
    assert!(matches!(bob.accept(&invitation).await, Err(Error::UnverifiedInvitation)));
    gate.heal();
    let bob = joined(&bob, &alice).await;

    let carol = add(&alice, &network.open(of(&Owner::generate()))).await;
    gate.fail("GetIdentityUpdates", Code::Unavailable);
    assert!(bob.sync().await.unwrap_err().is_outage());
    assert_eq!(bob.state().unwrap().epoch, 1);
    gate.heal();
    assert_agree(&[&alice, &bob, &carol]).await;
}

#[tokio::test]
async fn an_inbox_with_a_passkey_is_not_added() {
    let network = Network::start().await;
    let alice = network.create_xmtp(true).await;
    let inbox = network.install(&Owner::generate()).await.inbox();
    // One addition, of a member whose identifier is field 3.
    let action = [0x0a, 6, 0x12, 4, 0x0a, 2, 0x1a, 0];
    let update = [&action[..], &[0x1a, 64], hex::encode(inbox.0).as_bytes()].concat();
    let request = PublishIdentityUpdateRequest { identity_update: update.into() };
    let mut node = IdentityApiClient::new(network.endpoint.connect_lazy());
    node.publish_identity_update(request).await.unwrap();

    let added = alice.run(Request::Add(vec![inbox])).await;
    let expected = Obstacle::SignatureScheme(inbox);
    assert!(matches!(added, Err(Error::CannotFollow(found)) if found == expected), "{added:?}");
}

#[tokio::test]
async fn a_file_keeps_the_identity_that_it_was_made_with() {
    let network = Network::start().await;
    let directory = tempfile::tempdir().unwrap();
    let owner = Owner::generate();
    let path = directory.path().join("xmtp");
    let mut options = on(&path);
    options.owner = Some(owner.clone());
    let client = network.open(options.clone());
    assert!(matches!(client.create_group(), Err(Error::NotRegistered)));
    drop(client);
    assert!(matches!(network.open(on(&path)).register().await, Err(Error::NotRegistered)));
    network.open(options.clone()).register().await.unwrap();

    let client = network.open(on(&path));
    client.register().await.unwrap();
    assert_eq!(client.installations(owner.inbox()).await.unwrap(), [client.installation()]);
    assert!(matches!(client.create_group_with(Rules::Hardened), Err(Error::NeedsPlainIdentity)));
    let stranger = client.revoke(&Owner::generate(), client.installation()).await;
    assert!(matches!(stranger, Err(Error::NotTheOwner)));
    assert_eq!(client.create_group().unwrap().standing(), Standing::Active);

    let path = directory.path().join("plain");
    let plain = network.open(on(&path)).inbox();
    options.database = Some(path);
    let opened = Client::open(network.endpoint.clone(), options).map(drop);
    assert!(matches!(opened, Err(Error::OtherInbox(inbox)) if inbox == plain));
}

#[tokio::test]
async fn a_message_is_a_text_unless_it_is_sent_encoded() {
    let network = Network::start().await;
    let alice = network.create_xmtp(true).await;
    let bob = add(&alice, &network.open(of(&Owner::generate()))).await;
    assert_eq!(alice.run(Request::Send(vec![0xff])).await.unwrap(), refused(refusal::NOT_TEXT));
    for request in [send("same"), send("same"), Request::SendEncoded(vec![0x22, 1, 0xff])] {
        apply(&alice, request).await;
    }
    bob.sync().await.unwrap();
    let messages = bob.messages().unwrap();
    let shown: Vec<_> = messages.iter().map(|it| (&it.body[..], it.is_encoded)).collect();
    assert_eq!(shown, [(&b"same"[..], false), (b"same", false), (&[0x22, 1, 0xff], true)]);
    assert_eq!(alice.messages().unwrap(), messages);

    let plain = network.create().run(Request::SendEncoded(Vec::new())).await;
    assert!(matches!(plain, Err(Error::NeedsXmtpIdentity)));
}

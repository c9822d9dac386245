//! What other members of an XMTP group may send, and this client does not. Each must be followed,
//! skipped as libxmtp skips it, or stop the group.

use openmls::prelude::tls_codec::Serialize as _;
use openmls::prelude::{
    BasicCredential, Extensions, GroupContext, KeyPackage, LeafNodeParameters, Lifetime,
    OpenMlsProvider, Propose,
};

use super::*;
use crate::cores::components::{Key, Mutation, Shape};
use crate::shells::mls::api::Outgoing;
use crate::shells::mls::xmtp::listing::encode_entry;
use crate::shells::mls::xmtp::{Leaf, Legacy, bootstrap, credential_of};
use crate::shells::mls::{self, Client, Obstacle, Options, Owner, Request, Stall};
use crate::shells::node::{Config, Node};

/// Alice is the super admin, and Mallory an ordinary member. Bob is the one that reads.
struct Scene {
    node: Node,
    alice: mls::Group,
    bob: mls::Group,
    mallory: mls::Group,
}

async fn open(node: &Node) -> Client {
    let endpoint = format!("http://{}", node.address()).try_into().unwrap();
    let options = Options { owner: Some(Owner::generate()), ..Options::default() };
    let client = Client::open(endpoint, options).unwrap();
    client.register().await.unwrap();
    client
}

async fn apply(group: &mls::Group, request: Request) {
    assert_eq!(group.run(request).await.unwrap(), Outcome::Applied);
}

impl Scene {
    async fn new(is_migrated: bool) -> Self {
        let mut config = Config::default();
        config.listen.set_port(0);
        let node = Node::start(config).await.unwrap();
        let alice = open(&node).await;
        let alice =
            if is_migrated { alice.create_group() } else { alice.create_legacy_group().await };
        let alice = alice.unwrap();
        let bob = open(&node).await;
        let mallory = open(&node).await;
        apply(&alice, Request::Add(vec![bob.inbox(), mallory.inbox()])).await;
        bob.sync().await.unwrap();
        mallory.sync().await.unwrap();
        let bob = bob.group(alice.id()).unwrap();
        let mallory = mallory.group(alice.id()).unwrap();
        Self { node, alice, bob, mallory }
    }

    /// Bob reads to the log's end, and nothing changes.
    async fn assert_skipped(&self) {
        let before = self.bob.state().unwrap();
        let cursor = self.cursor();
        self.bob.sync().await.unwrap();
        assert_eq!(self.bob.state().unwrap(), before);
        assert!(self.cursor() > cursor);
    }

    /// Bob stays where he is, at every try, and sends nothing.
    async fn assert_stopped(&self, obstacle: Obstacle) {
        let before = (self.bob.state().unwrap(), self.cursor());
        let synced = self.bob.sync().await;
        assert!(
            matches!(synced, Err(Error::CannotFollow(found)) if found == obstacle),
            "{synced:?}"
        );
        let outcome = self.bob.run(Request::Send("hello".into())).await.unwrap();
        let Outcome::Stalled { cause, .. } = outcome else { panic!("{outcome:?}") };
        assert_eq!(cause, Stall::CannotFollow(obstacle));
        assert_eq!((self.bob.state().unwrap(), self.cursor()), before);
    }

    fn cursor(&self) -> u64 {
        self.bob.client().snapshot().groups[&self.bob.id()].cursor
    }

    /// A registered inbox outside the group: its leaf, a key package that `claims` an inbox, and its
    /// sequence id.
    async fn outsider(
        &self,
        claims: Option<InboxId>,
        lifetime: Lifetime,
    ) -> (Leaf, KeyPackage, u64) {
        let job = move |engine: &mut Engine| {
            let Engine { identity, db, crypto, .. } = &*engine;
            let mut credential = identity.credential();
            if let Some(inbox) = claims {
                credential.credential = BasicCredential::new(credential_of(inbox)).into();
            }
            let bundle = KeyPackage::builder()
                .leaf_node_capabilities(identity.scheme.capabilities())
                .key_package_lifetime(lifetime)
                .build(
                    identity::CIPHERSUITE,
                    &Provider::new(db, crypto),
                    &identity.signer,
                    credential,
                );
            let sequence_id = identity_logs::load(db, identity.inbox)?.latest();
            Ok((identity.leaf(), bundle.unwrap().into_key_package(), sequence_id))
        };
        open(&self.node).await.0.engine.run(job).await.unwrap()
    }
}

/// Has a member use its MLS group directly, past every check of a sender, and publishes the result.
async fn forge(
    group: &mls::Group,
    act: impl FnOnce(&mut GroupTransaction) -> Vec<Blob> + Send + 'static,
) {
    let id = group.id();
    let shared = &group.client().0;
    let job = move |engine: &mut Engine| {
        engine.transact(id, Durability::Later, |_, group, _| Ok(act(group)))
    };
    let envelopes = shared.engine.run(job).await.unwrap().into_iter();
    let envelopes =
        envelopes.map(|Blob(data)| Outgoing { data: data.into(), mark: Default::default() });
    assert_eq!(shared.api.send(id, envelopes.collect()).await.unwrap(), Reply::Ok);
}

/// Commits `draft`, and by reference the proposals that it has first sent on their own.
fn commit(group: &mut GroupTransaction, standalone: Vec<Propose>, draft: Draft) -> Vec<Blob> {
    let mut envelopes = Vec::new();
    for propose in standalone {
        let kind = openmls::prelude::ProposalOrRefType::Reference;
        let signer = &group.identity.signer;
        let (message, _) = group.mls.propose(&group.provider, signer, propose, kind).unwrap();
        envelopes.push(Blob(message.tls_serialize_detached().unwrap()));
    }
    let held: Vec<_> = group.mls.pending_proposals().cloned().collect();
    group.mls.clear_pending_proposals(group.provider.storage()).unwrap();
    let proposals = draft.updates.iter().map(Update::proposal);
    let changes = if context::is_migrated(group.mls.extensions()) {
        components::Group::open(&group.dictionary(), group.client).unwrap().apply(proposals)
    } else {
        bootstrap::fold(proposals)
    };
    envelopes.push(group.commit(draft, &changes.unwrap(), &Vec::from_iter(&held)).ok().unwrap());
    envelopes
}

fn legacy(group: &GroupTransaction) -> Legacy {
    Legacy::read(group.mls.extensions()).unwrap()
}

/// A draft that lists `inbox` with this sequence id, or no longer lists it.
fn relist(group: &GroupTransaction, inbox: InboxId, sequence_id: Option<u64>) -> Draft {
    let settings = context::settings(group.mls.extensions()).unwrap();
    let mut listing = settings.listing().clone();
    let was_listed = listing.sequence_ids.remove(&inbox).is_some();
    listing.sequence_ids.extend(sequence_id.map(|id| (inbox, id)));
    if !context::is_migrated(group.mls.extensions()) {
        let mut legacy = legacy(group);
        legacy.set_listing(listing).unwrap();
        return replacing(legacy.extensions().clone());
    }
    let entry = encode_entry(sequence_id.unwrap_or(0), Vec::new());
    let mutation = match (was_listed, sequence_id) {
        (_, None) => Mutation::Delete(Key::Inbox(inbox)),
        (false, _) => Mutation::Insert(Key::Inbox(inbox), &entry),
        (true, _) => Mutation::Update(Key::Inbox(inbox), &entry),
    };
    let update = Update::delta(ComponentId::MEMBERSHIP, Shape::InboxMap, &[mutation]).unwrap();
    Draft { updates: vec![update], ..Draft::default() }
}

fn replacing(extensions: Extensions<GroupContext>) -> Draft {
    Draft { extensions: Some(extensions), ..Draft::default() }
}

fn legacy_write(group: &GroupTransaction, update: &Update) -> Draft {
    let mut legacy = legacy(group);
    legacy.write(update.proposal()).unwrap();
    replacing(legacy.extensions().clone())
}

#[tokio::test]
async fn standalone_adds_and_removes_are_held_if_their_proposer_may_make_them() {
    let scene = Scene::new(true).await;
    let (leaf, package, sequence_id) = scene.outsider(None, Lifetime::default()).await;

    // Mallory is no admin, so her Remove is not held, and her commit lacks it.
    let bob = scene.bob.client().clone();
    forge(&scene.mallory, move |group| {
        let (_, index) = group.leaves_with(|key| *key == bob.installation().0)[0];
        let draft = relist(group, bob.inbox(), None);
        commit(group, vec![Propose::Remove(index.u32())], draft)
    })
    .await;
    scene.assert_skipped().await;
    let id = scene.bob.id();
    let held = move |engine: &mut Engine| Ok(engine.record(id)?.queue.proposals().count());
    assert_eq!(scene.bob.client().0.engine.run(held).await.unwrap(), 0);

    forge(&scene.mallory, move |group| {
        let draft = relist(group, leaf.inbox, Some(sequence_id));
        commit(group, vec![Propose::Add(package)], draft)
    })
    .await;
    scene.bob.sync().await.unwrap();
    assert!(scene.bob.state().unwrap().members.contains(&leaf.inbox));
}

#[tokio::test]
async fn leaves_that_do_not_follow_the_identity_logs_are_skipped() {
    for is_migrated in [false, true] {
        let scene = Scene::new(is_migrated).await;
        let (leaf, package, _) = scene.outsider(None, Lifetime::default()).await;
        let mallory = scene.mallory.client().inbox();
        let key = scene.mallory.client().installation().0;

        let unlisted = Draft { adds: vec![(leaf, package)], ..Draft::default() };
        forge(&scene.alice, |group| commit(group, vec![], unlisted)).await;
        scene.assert_skipped().await;
        forge(&scene.alice, move |group| {
            let removes = group.leaves_with(|other| *other == key);
            commit(group, vec![], Draft { removes, ..Draft::default() })
        })
        .await;
        scene.assert_skipped().await;
        for (inbox, id) in [(mallory, None), (mallory, Some(1)), (leaf.inbox, Some(0))] {
            forge(&scene.alice, move |group| commit(group, vec![], relist(group, inbox, id))).await;
            scene.assert_skipped().await;
        }
    }
}

#[tokio::test]
async fn what_the_legacy_permissions_deny_is_skipped() {
    let scene = Scene::new(false).await;
    let mallory = scene.mallory.client().inbox();
    let promote = [Mutation::Insert(Key::Inbox(mallory), &[])];
    let denied = [
        Update::admin(mallory, true).unwrap(),
        Update::delta(ComponentId::SUPER_ADMINS, Shape::InboxSet, &promote).unwrap(),
        Update::set(ComponentId::DISAPPEAR_IN, 1_i64.to_be_bytes()),
        Update::set(ComponentId::COMMIT_LOG_SIGNER, [1; 32]),
        Update::set(ComponentId::FLOOR, "200.0.0"),
        Update::set(ComponentId::NAME, "n".repeat(101)),
    ];
    for update in denied {
        forge(&scene.mallory, move |group| commit(group, vec![], legacy_write(group, &update)))
            .await;
        scene.assert_skipped().await;
    }

    let bob = scene.bob.client().clone();
    forge(&scene.mallory, move |group| {
        let removes = group.leaves_with(|key| *key == bob.installation().0);
        commit(group, vec![], Draft { removes, ..relist(group, bob.inbox(), None) })
    })
    .await;
    scene.assert_skipped().await;

    let alice = [Mutation::Delete(Key::Inbox(scene.alice.client().inbox()))];
    let resign = Update::delta(ComponentId::SUPER_ADMINS, Shape::InboxSet, &alice).unwrap();
    forge(&scene.alice, move |group| commit(group, vec![], legacy_write(group, &resign))).await;
    scene.assert_skipped().await;

    let floor = Update::set(ComponentId::FLOOR, "2.0.0");
    forge(&scene.alice, move |group| commit(group, vec![], legacy_write(group, &floor))).await;
    assert!(matches!(scene.bob.sync().await, Err(Error::Paused)));
}

#[tokio::test]
async fn a_bootstrap_must_come_from_a_super_admin_and_change_nothing() {
    fn migrate(group: &mut GroupTransaction, change: Option<(ComponentId, Vec<u8>)>) -> Vec<Blob> {
        let mut seeds = bootstrap::seeds(&legacy(group), group.identity.inbox).unwrap();
        seeds.extend(change);
        let updates = seeds.into_iter().map(|(id, payload)| Update::set(id, payload)).collect();
        let draft = Draft { updates, ..replacing(bootstrap::extensions(&legacy(group)).unwrap()) };
        commit(group, vec![], draft)
    }

    let scene = Scene::new(false).await;
    forge(&scene.mallory, |group| migrate(group, None)).await;
    scene.assert_skipped().await;
    let changes = [
        (ComponentId::NAME, b"other".to_vec()),
        (ComponentId::FLOOR, b"1.0.0".to_vec()),
        (ComponentId::REGISTRY, vec![0]),
        (ComponentId::MEMBERSHIP, vec![0]),
    ];
    for change in changes {
        forge(&scene.alice, |group| migrate(group, Some(change))).await;
        scene.assert_skipped().await;
    }
    forge(&scene.alice, |group| migrate(group, None)).await;
    scene.bob.sync().await.unwrap();
    assert!(scene.bob.state().unwrap().is_migrated);
}

#[tokio::test]
async fn an_expired_key_package_stops_the_group() {
    let scene = Scene::new(true).await;
    let (_, package, _) = scene.outsider(None, Lifetime::init(1, 2)).await;
    // openmls builds no commit with it, so the proposal stands for an Add that has been stored for long.
    forge(&scene.alice, move |GroupTransaction { mls, provider, identity, .. }| {
        let (proposal, _) = mls.propose_add_member(provider, &identity.signer, &package).unwrap();
        vec![Blob(proposal.tls_serialize_detached().unwrap())]
    })
    .await;
    scene.assert_stopped(Obstacle::KeyPackageLifetime).await;
}

#[tokio::test]
async fn group_context_extensions_after_migration_stop_the_group() {
    let scene = Scene::new(true).await;
    forge(&scene.alice, |group| commit(group, vec![], replacing(group.mls.extensions().clone())))
        .await;
    scene.assert_stopped(Obstacle::GroupContextExtensions).await;

    // No other group is held up.
    let other = scene.alice.client().create_group().unwrap();
    apply(&other, Request::Add(vec![scene.bob.client().inbox()])).await;
    let Err(Error::Groups(errors)) = scene.bob.client().sync().await else { panic!() };
    assert_eq!(Vec::from_iter(errors.into_keys()), [scene.bob.id()]);
    assert!(scene.bob.client().group(other.id()).is_ok());
}

#[tokio::test]
async fn a_legacy_commit_that_changes_another_extension_stops_the_group() {
    let scene = Scene::new(false).await;
    forge(&scene.mallory, |group| {
        let mut extensions = group.mls.extensions().clone();
        let other = Legacy::preset(group.identity.inbox, 1).unwrap();
        let immutable = other.iter().find(|it| it.extension_type() == Legacy::TYPES[0]).unwrap();
        extensions.add_or_replace(immutable.clone()).unwrap();
        commit(group, vec![], replacing(extensions))
    })
    .await;
    scene.assert_stopped(Obstacle::GroupContextExtensions).await;
}

#[tokio::test]
async fn no_leaf_is_taken_for_an_inbox_that_its_log_does_not_prove() {
    let scene = Scene::new(false).await;
    let alice = scene.alice.client().inbox();
    let (leaf, package, sequence_id) = scene.outsider(Some(alice), Lifetime::default()).await;
    forge(&scene.mallory, move |group| {
        let adds = vec![(leaf, package)];
        commit(group, vec![], Draft { adds, ..relist(group, leaf.inbox, Some(sequence_id)) })
    })
    .await;
    scene.assert_stopped(Obstacle::UnprovenLeaf(alice)).await;

    let scene = Scene::new(false).await;
    let alice = scene.alice.client().inbox();
    forge(&scene.mallory, move |GroupTransaction { mls, provider, identity, .. }| {
        let mut credential = identity.credential();
        credential.credential = BasicCredential::new(credential_of(alice)).into();
        let leaf = LeafNodeParameters::builder().with_credential_with_key(credential).build();
        let bundle = mls.self_update(provider, &identity.signer, leaf).unwrap();
        vec![Blob(bundle.commit().tls_serialize_detached().unwrap())]
    })
    .await;
    scene.assert_stopped(Obstacle::UnprovenLeaf(alice)).await;
}

#[tokio::test]
async fn a_commit_waits_for_the_identity_update_that_it_names() {
    let scene = Scene::new(true).await;
    let inbox = scene.mallory.client().inbox();
    forge(&scene.mallory, move |group| commit(group, vec![], relist(group, inbox, Some(1 << 62))))
        .await;
    let cursor = scene.cursor();
    let synced = scene.bob.sync().await;
    assert!(matches!(&synced, Err(Error::IdentityLogsLag(of)) if of[0] == inbox), "{synced:?}");
    assert_eq!(scene.cursor(), cursor);
}

#[tokio::test]
async fn a_welcome_with_a_false_member_is_dropped() {
    let scene = Scene::new(false).await;
    let alice = scene.alice.client().inbox();
    let victim = open(&scene.node).await;
    let trap = scene.mallory.client().create_legacy_group().await.unwrap();
    let (leaf, package, _) = scene.outsider(Some(alice), Lifetime::default()).await;

    // Mallory puts a leaf that claims Alice's inbox into a group of her own, and then adds the victim.
    forge(&trap, move |group| {
        let envelopes =
            commit(group, vec![], Draft { adds: vec![(leaf, package)], ..Draft::default() });
        group.mls.merge_pending_commit(&group.provider).unwrap();
        envelopes
    })
    .await;
    apply(&trap, Request::Add(vec![victim.inbox()])).await;
    victim.sync().await.unwrap();
    assert!(victim.groups().is_empty() && victim.invitations().is_empty());

    apply(&scene.alice, Request::Add(vec![victim.inbox()])).await;
    victim.sync().await.unwrap();
    assert_eq!(victim.groups()[0].invited_by(), Some(alice));
}

#[tokio::test]
async fn a_member_that_one_commit_removes_and_adds_counts_as_removed() {
    let scene = Scene::new(false).await;
    let bob = scene.bob.client();
    let key = bob.installation().0;
    let package = bob.0.api.key_packages(vec![key]).await.unwrap().remove(&key).unwrap();
    forge(&scene.alice, move |group| {
        let adds = vec![Scheme::Xmtp.read_key_package(&group.provider, &package).unwrap()];
        let removes = group.leaves_with(|other| *other == key);
        commit(group, vec![], Draft { adds, removes, ..Draft::default() })
    })
    .await;
    assert!(matches!(scene.bob.sync().await, Err(Error::Removed)));
    scene.mallory.sync().await.unwrap();
    assert_eq!(scene.mallory.state().unwrap().epoch, 2);
}

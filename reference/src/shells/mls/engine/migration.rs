//! From the files of earlier versions to the present one, a version at a time.

use std::time::Duration;

use openmls_rust_crypto::RustCrypto;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::database::{Provider, from_json, to_json};
use super::record::Record;
use super::transaction::Input;
use super::{delete_old_tree_keys, load, mls_group_id, outcomes};
use crate::cores::intents::{Intent, IntentId, Kind, Landmark, SpentKeys};
use crate::cores::membership::Standing;
use crate::shells::mls::request::{Blob, Change};
use crate::shells::mls::{Error, GroupId};

/// A group's record in version 1, which kept the held proposals outside the queue.
#[derive(Deserialize)]
struct RecordV1 {
    queue: Map<String, Value>,
    extras: Map<String, Value>,
}

/// `db` is in a transaction, and openmls's tables are up to date.
pub(super) fn to_version_2(db: &Connection) -> Result<(), Error> {
    db.execute_batch(include_str!("schema/version-2.sql"))?;

    let mut final_intents = db.prepare("SELECT group_id, intent FROM intents")?;
    for row in final_intents.query_map([], |row| <([u8; 16], String)>::try_from(row))? {
        let (group, intent) = row?;
        outcomes::insert(db, GroupId(group), &from_json::<Intent<Change, Blob>>(&intent)?)?;
    }
    drop(final_intents);

    for (id, record) in records(db)? {
        let record = record_of_version_2(&record, spent_keys(db, id)?)?;
        db.execute("UPDATE groups SET record = ? WHERE id = ?", params![to_json(&record)?, id.0])?;
    }

    // Version 1 passed the welcomes that it could not read, so all are read again. One that it
    // joined is out of date by now, and is dropped. Its key packages count as old and used, so the
    // next sync replaces them.
    db.execute_batch(
        "INSERT INTO key_packages (reference, package, created, used, uploaded)
             SELECT CAST(key_package_ref AS TEXT), x'', 0, true, true FROM openmls_key_packages;
         ALTER TABLE client DROP COLUMN welcome_cursor;
         DROP TABLE intents;",
    )?;
    Ok(())
}

/// `db` is in a transaction, and at version 2.
pub(super) fn to_version_3(db: &Connection) -> Result<(), Error> {
    db.execute_batch(include_str!("schema/version-3.sql"))?;

    let crypto = RustCrypto::default();
    for (id, record) in records(db)? {
        let mut standing = Standing::Active;
        if let Ok(mls) = load(&Provider::new(db, &crypto), id) {
            // Version 1 kept these, and left a removed member's intents open.
            delete_old_tree_keys(db, id, &mls)?;
            if !mls.is_active() {
                standing = Standing::Removed;
            }
        }
        let mut record = record_of_version_3(from_json(&record)?, standing)?;
        record.membership.step(&mut record.queue, Input::Settle)?;
        record.save(db, id)?;
    }

    let mut held = Vec::new();
    let mut is_upload_due = false;
    let query =
        "SELECT reference, created, used, uploaded, replaced FROM key_packages ORDER BY serial";
    let mut packages = db.prepare(query)?;
    for row in
        packages.query_map([], |row| <(String, u64, bool, bool, Option<u64>)>::try_from(row))?
    {
        let (name, created, is_used, is_uploaded, replaced) = row?;
        held.push(json!({
            "name": name,
            "made_at": Duration::from_secs(created),
            "is_used": is_used,
            "replaced_at": replaced.map(Duration::from_secs),
        }));
        is_upload_due = !is_uploaded;
    }
    drop(packages);
    db.execute(
        "UPDATE client SET mailbox = json_object('cursor', json(welcome_landmark),
             'understood', json(welcome_landmark), 'key_packages', json(?))",
        [to_json(&json!({ "held": held, "is_upload_due": is_upload_due }))?],
    )?;
    db.execute_batch("ALTER TABLE client DROP COLUMN welcome_landmark; DROP TABLE key_packages;")?;
    Ok(())
}

fn records(db: &Connection) -> Result<Vec<(GroupId, String)>, Error> {
    let mut query = db.prepare("SELECT id, record FROM groups")?;
    let rows = query.query_map([], |row| Ok((GroupId(row.get(0)?), row.get(1)?)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Moves the held proposals of a record of version 1 into its queue.
pub(super) fn record_of_version_2(record: &str, spent: SpentKeys) -> Result<Value, Error> {
    let RecordV1 { mut queue, mut extras } = from_json(record)?;
    let pairs: Vec<(Value, Value)> =
        serde_json::from_value(extras.remove("held").unwrap_or_default())
            .map_err(Error::storage)?;
    let held = pairs.iter().map(|(proposal, own)| json!({ "proposal": proposal, "own": own }));
    queue.insert("held".into(), held.collect());
    extras.insert("spent_keys".into(), json!(spent));

    // Version 1 could build an envelope that no peer can open, whose echo must not be believed.
    for intent in queue.get_mut("intents").and_then(Value::as_array_mut).into_iter().flatten() {
        let kind =
            if intent["change"].get("message").is_some() { Kind::Message } else { Kind::Commit };
        if intent["stage"].get("published").is_some() && spent.is_out_of_reach(kind) {
            intent["stage"] = "to_publish".into();
        }
    }
    let cursor = queue.get("cursor").and_then(Value::as_u64).unwrap_or_default();
    Ok(json!({ "queue": queue, "landmark": Landmark::at(cursor), "pending": extras }))
}

/// Moves the welcomes and departures of a record of version 2 into a membership.
pub(super) fn record_of_version_3(old: Value, standing: Standing) -> Result<Record, Error> {
    // Version 1 did not say which Add a welcome belongs to. Both were kept in the order of the log.
    let mut adds = Vec::new();
    for intent in old["queue"]["intents"].as_array().into_iter().flatten() {
        if intent["stage"] == "committed" && intent["change"].get("add").is_some() {
            adds.push(intent["id"].clone());
        }
    }
    let mut outbox = Vec::new();
    for owed in old["pending"]["outbox"].as_array().into_iter().flatten().rev() {
        let intent = match &owed["intent"] {
            Value::Null => adds.last().cloned().unwrap_or(json!(IntentId::RENEWAL)),
            known => known.clone(),
        };
        adds.retain(|add| *add != intent);
        let metadata = owed["metadata"].as_str().unwrap_or_default();
        outbox.push(json!({
            "intent": intent,
            "welcome": { "data": owed["welcome"], "metadata": metadata },
            "to": owed["to"],
            "sent_to": owed.get("sent_to").unwrap_or(&json!([])),
        }));
    }
    outbox.reverse();

    let stay = json!({
        "standing": standing,
        "first_epoch": 0,
        "departures": old["pending"].get("departures").unwrap_or(&json!([])),
        "lost_epochs": [],
    });
    from_json(&to_json(&json!({
        "queue": old["queue"],
        "membership": { "stay": stay, "outbox": outbox },
        "landmark": old["landmark"],
        "pending": old["pending"],
    }))?)
}

/// Version 1 did not count keys, and openmls has no call that tells. So this reads the generations
/// from its stored secret tree, where only the member's own leaf has encryption ratchets.
fn spent_keys(db: &Connection, id: GroupId) -> Result<SpentKeys, Error> {
    let query = "SELECT CAST(group_data AS TEXT) FROM openmls_group_data
                 WHERE group_id = CAST(? AS BLOB) AND data_type = 'message_secrets'";
    let stored: Option<String> =
        db.query_row(query, params![to_json(&mls_group_id(id))?], |row| row.get(0)).optional()?;
    // A group whose MLS state is damaged says so when it is used, and stops no other.
    let secrets: Value = stored.and_then(|text| from_json(&text).ok()).unwrap_or_default();
    let tree = &secrets["message_secrets"]["secret_tree"];
    Ok(SpentKeys {
        application: own_generation(&tree["application_sender_ratchets"]),
        handshake: own_generation(&tree["handshake_sender_ratchets"]),
    })
}

fn own_generation(ratchets: &Value) -> u32 {
    let mut ratchets = ratchets.as_array().into_iter().flatten();
    let generation =
        ratchets.find_map(|ratchet| ratchet["EncryptionRatchet"]["generation"].as_u64());
    generation.unwrap_or(0).try_into().unwrap_or(u32::MAX)
}

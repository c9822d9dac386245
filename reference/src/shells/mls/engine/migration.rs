//! From a file of version 1 to version 2.

use openmls_rust_crypto::RustCrypto;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::database::{Provider, from_json, to_json};
use super::record::Record;
use super::transaction::{Input, PendingState, Queue};
use super::{delete_old_tree_keys, load, mls_group_id, outcomes};
use crate::cores::intents::{Intent, Kind, Landmark, SpentKeys};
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

    let crypto = RustCrypto::default();
    let groups: Vec<([u8; 16], String)> = db
        .prepare("SELECT id, record FROM groups")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (id, record) in groups {
        let id = GroupId(id);
        let (mut queue, pending) = read_record(&record, spent_keys(db, id)?)?;
        if let Ok(mls) = load(&Provider::new(db, &crypto), id) {
            delete_old_tree_keys(db, id, &mls)?;
            if !mls.is_active() {
                queue.step(Input::Removed)?;
            }
        }
        Record { landmark: Landmark::at(queue.cursor()), queue, pending }.save(db, id)?;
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

/// Reads a record of version 1, and moves its held proposals into the queue.
pub(super) fn read_record(record: &str, spent: SpentKeys) -> Result<(Queue, PendingState), Error> {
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
    Ok((from_json(&to_json(&queue)?)?, from_json(&to_json(&extras)?)?))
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

//! Dynamically registered OAuth clients (RFC 7591).

use crate::counters::{FLOW_STARTS_FAMILY, IncrementCounters};
use crate::engine::{Command, InternalError, PartitionName, Record, Transaction, commands};
use doorward_policy::budget::{RateLimitError, WindowCounter};
use doorward_policy::client::is_registration_burst;
use doorward_policy::id::ClientId;
use doorward_policy::label::Label;
use doorward_policy::time::duration_from_days;
use serde::{Deserialize, Serialize};
use std::time::Duration;

commands!(RegisterClient, GetClient, PersistClient);

/// The start of every registered client's id.
pub const CLIENT_ID_PREFIX: &str = "client_";
/// The lifetime of a registration that no user has approved.
const UNAPPROVED_LIFETIME: Duration = duration_from_days(7);
/// The number of unapproved registrations in a ring buffer. Large registrations have separate
/// rings, which bounds the stored bytes and keeps them from evicting ordinary ones. Each size class
/// has a second ring for bursts.
const RING_CAPACITY: u32 = 4096;
const LARGE_RING_CAPACITY: u32 = 128;
/// The maximum total length of an ordinary client's redirect URIs.
const MAX_ORDINARY_URI_BYTES: usize = 512;

/// The stored metadata of a client.
#[derive(Clone, Serialize, Deserialize)]
pub struct RegisteredClient {
    /// The `client_id`, which encodes the client's shard.
    pub id: ClientId,
    /// The `client_name` from the registration.
    pub name: Option<Label>,
    /// The URIs to which an authorization code may be sent.
    pub redirect_uris: Vec<String>,
    /// Whether a user has ever approved the client. If so, the record neither changes nor expires.
    #[serde(rename = "approved")]
    pub is_approved: bool,
}

impl Record for RegisteredClient {
    const TABLE: &str = "client";
}

/// The index of the slot that the latest registration took in a ring.
#[derive(Serialize, Deserialize)]
struct RingCursor(u32);

impl Record for RingCursor {
    const TABLE: &str = "turn";
}

/// The client that occupies one slot of a ring.
#[derive(Serialize, Deserialize)]
struct RingSlot(ClientId);

impl Record for RingSlot {
    const TABLE: &str = "place";
}

impl RegisteredClient {
    /// Stores the client in the oldest slot, and deletes that slot's client unless it has been
    /// approved. Rejecting registrations when the ring is full would let a flood block all clients
    /// for days.
    fn insert_unapproved(&self, is_burst: bool, tx: &mut Transaction) -> Result<(), InternalError> {
        let (size_class, capacity) = match self.redirect_uris.iter().map(String::len).sum() {
            0..=MAX_ORDINARY_URI_BYTES => ("ordinary", RING_CAPACITY),
            _ => ("large", LARGE_RING_CAPACITY),
        };
        let ring = &if is_burst { format!("{size_class}_burst") } else { size_class.into() };
        let format_slot_id = |slot_index: u32| format!("{ring}/{slot_index}");
        let slot_index = tx.get_record(ring)?.map_or(0, |RingCursor(index)| (index + 1) % capacity);
        if let Some(RingSlot(oldest)) = tx.get_record(format_slot_id(slot_index))?
            && tx.get_record::<Self>(&oldest)?.is_some_and(|client| !client.is_approved)
        {
            tx.delete_record::<Self>(&oldest)?;
        }
        let expires_at = Some(tx.now + UNAPPROVED_LIFETIME);
        tx.put_record(ring, &RingCursor(slot_index), expires_at)?;
        tx.put_record(format_slot_id(slot_index), &RingSlot(self.id.clone()), expires_at)?;
        tx.put_record(&self.id, self, expires_at)
    }
}

/// Returns the prefix for the id of a client whose registration `increment` counts. It encodes the
/// shard of that counter, so that one transaction both counts and registers.
pub fn format_client_id_prefix(increment: &IncrementCounters) -> String {
    format!("{CLIENT_ID_PREFIX}{:x}", increment.get_shard())
}

fn get_client_partition(id: &ClientId) -> PartitionName {
    let digit = id
        .as_str()
        .trim_start_matches(CLIENT_ID_PREFIX)
        .chars()
        .next()
        .and_then(|digit| digit.to_digit(16));
    PartitionName::for_shard(FLOW_STARTS_FAMILY, digit.unwrap_or(0) as u8)
}

/// Increments the sender's rate counters and, if they permit it, stores an unapproved client.
#[derive(Serialize, Deserialize)]
pub struct RegisterClient(pub RegisteredClient, pub IncrementCounters);

impl Command for RegisterClient {
    type Output = Result<(), RateLimitError>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_client_partition(&self.0.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        let Self(client, increment) = self;
        // The id is random, so a stored client means that this execution is a retry.
        if tx.get_record::<RegisteredClient>(&client.id)?.is_some() {
            return Ok(Ok(()));
        }
        if let Err(error) = increment.clone().execute_in(tx)? {
            return Ok(Err(error));
        }
        let mut is_burst = false;
        for (key, rate) in &increment.counters {
            let counter: WindowCounter = tx.get_record(key)?.unwrap_or_default();
            is_burst |= is_registration_burst(counter.get_count(tx.now), rate.limit);
        }
        client.insert_unapproved(is_burst, tx).map(Ok)
    }
}

/// Returns a registered client, unless it has expired or was evicted.
#[derive(Serialize, Deserialize)]
pub struct GetClient(pub ClientId);

impl Command for GetClient {
    type Output = Option<RegisteredClient>;
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_client_partition(&self.0)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<Self::Output, InternalError> {
        tx.get_record(&self.0)
    }
}

/// Marks a client as approved, which removes its expiry.
#[derive(Serialize, Deserialize)]
pub struct PersistClient(pub RegisteredClient);

impl Command for PersistClient {
    type Output = ();
    const IDEMPOTENT: bool = true;
    const REVOKES_ACCESS: bool = false;

    fn get_partition(&self) -> PartitionName {
        get_client_partition(&self.0.id)
    }

    fn execute_in(self, tx: &mut Transaction) -> Result<(), InternalError> {
        let client = RegisteredClient { is_approved: true, ..self.0 };
        tx.put_record(&client.id, &client, None)
    }
}

//! Counts control messages. As with a budget, the instance reserves quota from the partition.

use super::LeaseCache;
use crate::{Host, InternalError};
use doorward_policy::budget::{ControlMessage, MINUTE, RateLimitError};
use doorward_policy::lease::AcquireResult;
use doorward_store::authorization::Caller;
use doorward_store::budgets::ReserveControlMessages;

impl LeaseCache {
    /// Counts one `message` of `caller`, with at most one storage trip.
    pub async fn count_control_message(
        &self,
        host: &dyn Host,
        caller: &Caller,
        message: ControlMessage,
    ) -> Result<Result<(), RateLimitError>, InternalError> {
        let key = [caller.credential_id.as_str(), message.as_str()].join(" ");
        let now = host.monotonic_now();
        let previous_size = match self.update_quota(&key, |quota| quota.try_acquire(now)) {
            AcquireResult::Acquired(_) => return Ok(Ok(())),
            AcquireResult::Rejected(error) => return Ok(Err(error)),
            AcquireResult::NeedsReservation { previous_size } => previous_size,
        };
        let command = ReserveControlMessages {
            organization: caller.organization.id.clone(),
            credential: caller.credential_id.clone(),
            message,
            previous_reservation_size: previous_size.min(host.max_quota_reservation() / 2),
        };
        Ok(doorward_store::send_command(host, &command)
            .await?
            .map(|reservation| {
                self.update_quota(&key, |quota| quota.add_reservation(reservation, now))
            })
            .or_else(|error| self.acquire_remaining_quota(&key, error, now, MINUTE)))
    }
}

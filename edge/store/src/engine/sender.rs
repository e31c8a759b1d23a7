//! The sending side of a command.

use super::{Command, InternalError, PartitionName, codec, protocol};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use std::time::Duration;

/// Carries commands from a server instance to the partitions.
pub trait Transport {
    /// Has `partition` pass `message` to [`crate::execute_message`], and returns the output.
    fn call_partition(
        &self,
        partition: &str,
        message: &str,
    ) -> impl Future<Output = Result<String, InternalError>>;

    /// Completes after `duration`.
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()>;
}

/// Sends `command` to its partition, and returns the output.
pub fn send_command<'a, C: Command, T: Transport + ?Sized>(
    transport: &'a T,
    command: &C,
) -> impl Future<Output = Result<C::Output, InternalError>> + use<'a, C, T> {
    let message = protocol::encode_message(C::NAME, command);
    deliver_message(transport, command.get_partition(), message, C::IDEMPOTENT)
        .map(|output| codec::decode_json(C::NAME, &output?))
}

/// Sends an encoded command, retries it if that is safe, and waits for the leases that it affects.
/// The future is boxed so that all commands share one copy of its code.
fn deliver_message(
    transport: &(impl Transport + ?Sized),
    partition: PartitionName,
    message: Result<String, InternalError>,
    is_idempotent: bool,
) -> LocalBoxFuture<'_, Result<String, InternalError>> {
    Box::pin(async move {
        let message = message?;
        let mut output = match transport.call_partition(&partition.0, &message).await {
            Err(error) if error.is_transient() && is_idempotent => {
                transport.call_partition(&partition.0, &message).await
            }
            result => result,
        }?;
        let revocation_delay = protocol::take_delay(&mut output)?;
        if !revocation_delay.is_zero() {
            transport.sleep(revocation_delay).await;
        }
        Ok(output)
    })
}

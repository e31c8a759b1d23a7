//! Sends storage commands through the host.

use super::Host;
use doorward_store::{Command, InternalError, Transport};
use std::rc::Rc;
use std::time::Duration;

/// The client of the storage partitions.
pub struct StoreClient(pub Rc<dyn Host>);

impl StoreClient {
    /// Runs `command` as one transaction in its partition, and returns its output.
    pub fn execute<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<C::Output, InternalError>> + use<'_, C> {
        doorward_store::send_command(&*self.0, &command)
    }
}

impl Transport for dyn Host + '_ {
    async fn call_partition(
        &self,
        partition: &str,
        message: &str,
    ) -> Result<String, InternalError> {
        Host::call_partition(self, partition, message).await
    }

    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> {
        Host::sleep(self, duration)
    }
}

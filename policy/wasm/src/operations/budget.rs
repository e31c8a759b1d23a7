//! The operation that charges a project's budget.

use super::OperationResult;
use crate::args::args;
use crate::response::Response;
use doorward_policy::budget::{LimitKind, WindowCounter};
use doorward_policy::strict_de::StrictValue;
use doorward_policy::{Policy, Timestamp};

pub fn charge_budget(policy: &Policy, args: &StrictValue) -> OperationResult {
    args!(args =>
        "meter" as counter: Option<WindowCounter>,
        "cost" as cost: LimitKind,
        "amount" as amount: u32,
        "now" as now: Timestamp,
    );
    let (mut counter, rate) = (counter.unwrap_or_default(), policy.limits.get_budget_rate(cost));
    let response = match counter.try_charge(rate, amount, now) {
        Ok(()) => Response::new_success().with_field("meter", &counter),
        Err(error) => Response::new_rejection("exhausted", &error)
            .with_field("retry_after", &error.retry_after),
    };
    Ok(response.with_field("limit", &rate.limit))
}

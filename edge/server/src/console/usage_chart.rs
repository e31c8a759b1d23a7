//! Renders a budget's recent usage as SVG bar charts.

use super::text::format_count;
use doorward_policy::budget::LimitKind;
use doorward_policy::{Policy, Timestamp};
use doorward_store::Rfc3339Timestamp;
use doorward_store::usage::{UsageBucket, UsageHistory, UsageWindow};
use maud::{Html, html};

/// Renders the hourly and daily charts of one budget.
pub fn render_budget_charts(
    policy: &Policy,
    limit_kind: LimitKind,
    history: &UsageHistory,
    now: Timestamp,
) -> Html {
    let limit = policy.limits.get_budget_rate(limit_kind).limit;
    let render_window = |window, caption| {
        render_chart(&history.list_buckets(window, now), caption, limit_kind.as_str(), limit)
    };
    html! {
        h2 { @if limit_kind == LimitKind::Read { "Reads" } @else { "Writes" } " " span .tag { "Budget: " (limit) " a minute" } }
        .charts {
            (render_window(UsageWindow::HOUR, "Each minute of the last hour"))
            (render_window(UsageWindow::DAY, "The busiest minute of each hour, for a day"))
        }
    }
}

fn render_chart(bars: &[UsageBucket], caption: &str, noun: &str, limit: u32) -> Html {
    let peak = bars.iter().map(|bar| bar.peak).max().unwrap_or(0);
    let axis_max = compute_axis_max(peak, limit);
    let summary = format!(
        "{} in all. Busiest minute: {peak}, or {:.1}% of the budget.",
        format_count(bars.iter().map(|bar| bar.calls).sum(), noun),
        100.0 * f64::from(peak) / f64::from(limit.max(1)),
    );
    let format_start_time = |bar: &UsageBucket| {
        Rfc3339Timestamp(bar.start).to_string().get(11..16).map(String::from).unwrap_or_default()
    };
    html! {
        figure {
            figcaption { (caption) }
            small { (axis_max) @if axis_max == u64::from(limit) { ", the budget" } }
            svg .chart viewBox={ "0 0 " (bars.len() * 10) " 100" } preserveAspectRatio="none" role="img" aria-label=(summary) {
                @for (index, bar) in bars.iter().enumerate().filter(|(_, bar)| bar.peak > 0) {
                    @let height = (100 * u64::from(bar.peak) / axis_max).max(2);
                    rect .full[bar.peak >= limit] x=(index * 10 + 1) y=(100 - height) width="8" height=(height) {
                        title { (format_start_time(bar)) " UTC: " (format_count(bar.peak.into(), noun)) }
                    }
                }
            }
            small .axis { span { (bars.first().map(format_start_time).unwrap_or_default()) " UTC" } span { "now" } }
            p { (summary) }
        }
    }
}

/// Returns the maximum of the y-axis: the smallest of 10, 20, 50, 100, … that is at least `peak`,
/// so that low usage stays visible. It exceeds `limit` only if `peak` does.
fn compute_axis_max(peak: u32, limit: u32) -> u64 {
    let (peak, limit) = (u64::from(peak), u64::from(limit));
    let mut round_numbers =
        (1..11).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    round_numbers.find(|candidate| *candidate >= peak).unwrap_or(peak).min(limit.max(peak)).max(1)
}

//! A client receives the upstream's events, each filtered, for any chunking of the event stream.
//!
//! The input is the upstream's event stream in response to `tools/list`.

use super::tool_list::{assert_filtered, assert_nothing_forbidden};
use crate::Target;
use crate::deployment::DEPLOYMENT;
use crate::memory_host::create_response;
use doorward_server::Body;
use futures_util::stream;
use serde_json::json;

pub const TARGET: Target = Target {
    run,
    accepted_seeds: &[
        "event: message\nid: 1\ndata: {\"id\":1,\"result\":{\"tools\":[{\"name\":\"erase\"}]}}\n\n",
        "\u{FEFF}data:{\"id\":1,\r\ndata: \"result\":{\"tools\":[{\"name\":\"get_a\"},{\"name\":\"erase\"}]}}\r\r",
        ": hello\nid: 1\nretry: 5\ndata:\n\nevent: other\ndata: é\n\ndata: {}\n\ndata: {\"cut",
        "event: other\nevent\ndata: {\"result\":{\"tools\":[{\"name\":\"erase\"}]}}\n\n",
        "\u{FEFF}\u{FEFF}data: {\"result\":{\"tools\":[{\"name\":\"erase\"}]}}\n\n",
        "event: other\ndata: a\ndata\n\u{FEFF}data: b\n\n",
    ],
    rejected_seeds: &["data: {}\n\ndata: [1]\n\ndata: {}\n\n"],
};

/// An event as a client dispatches it.
#[derive(Clone, Debug, Default, PartialEq)]
struct Event {
    kind: String,
    data: String,
    last_id: String,
    retry: String,
}

fn run(input: &[u8]) -> bool {
    let relayed = relay_stream(input, input.len(), "text/event-stream");
    for chunk_size in [1, 2 + input.len() % 13] {
        assert_eq!(
            relay_stream(input, chunk_size, "text/event-stream"),
            relayed,
            "in chunks of {chunk_size}"
        );
    }
    assert_nothing_forbidden(&relay_stream(input, input.len(), "application/json"));

    let (original, mut relayed) = (parse_events(input), parse_events(&relayed));
    let is_error =
        |event: &mut Event| event.data.contains("of /tools returned an invalid response");
    let has_error = relayed.pop_if(is_error).is_some();
    assert!(has_error || relayed.len() == original.len(), "{original:?} became {relayed:?}");
    for (index, event) in relayed.iter().enumerate() {
        let mut original = original[index].clone();
        if matches!(original.kind.trim_ascii(), "" | "message")
            && !original.data.trim_ascii().is_empty()
        {
            assert_filtered(original.data.as_bytes(), event.data.as_bytes());
            original.data.clone_from(&event.data);
        }
        assert_eq!(*event, original);
    }
    !has_error
}

fn relay_stream(stream: &[u8], chunk_size: usize, accept: &str) -> Vec<u8> {
    let chunks = Vec::from_iter(stream.chunks(chunk_size.max(1)).map(Vec::from));
    DEPLOYMENT.with(|deployment| {
        deployment.host.set_upstream(move |_| {
            create_response(
                "text/event-stream",
                Body::from_stream(stream::iter(chunks.clone().into_iter().map(Ok))),
            )
        });
        deployment
            .send(
                deployment
                    .client
                    .post_rpc("/tools", "tools/list", json!({}))
                    .header("accept", accept),
            )
            .body
    })
}

/// Parses `stream` with the algorithm of the HTML standard, section 9.2.6.
fn parse_events(stream: &[u8]) -> Vec<Event> {
    let text = String::from_utf8_lossy(stream).replace("\r\n", "\n").replace('\r', "\n");
    let lines = text.strip_prefix('\u{FEFF}').unwrap_or(&text).split_inclusive('\n');
    let (mut events, mut event) = (Vec::new(), Event::default());
    for line in lines.filter_map(|line| line.strip_suffix('\n')) {
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            _ if line.is_empty() => {
                events.extend(event.data.pop().map(|_| event.clone()));
                event = Event { kind: String::new(), data: String::new(), ..event };
            }
            "event" => event.kind = value.into(),
            "data" => event.data.extend([value, "\n"]),
            "id" if !value.contains('\0') => event.last_id = value.into(),
            "retry" if value.bytes().all(|byte| byte.is_ascii_digit()) => {
                event.retry = value.into()
            }
            _ => {}
        }
    }
    events
}

#[test]
fn events_before_oversized_event_arrive_for_any_chunk_size() {
    for prefix in ["data: ", ": "] {
        let stream = format!("data: {{}}\n\n{prefix}{}\n\n", " ".repeat(4 << 20));
        for chunk_size in [stream.len(), 1 << 16] {
            let events =
                parse_events(&relay_stream(stream.as_bytes(), chunk_size, "text/event-stream"));
            assert_eq!(events[0].data, "{}");
            assert!(events[1].data.contains("returned an invalid response"));
        }
    }
}

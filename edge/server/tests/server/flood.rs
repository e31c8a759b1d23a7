//! Anonymous callers start as many flows as they can. The limit is 60 a minute unless a test sets
//! another.

use crate::mock_host::{CONFIG, MockHost};
use host_tests::{Browser, CALLBACK, Client, Flow};
use serde_json::json;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::rc::Rc;
use std::time::Duration;

const MINUTE: Duration = Duration::from_mins(1);
const UNRELATED_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(198, 51, 100, 1));

struct FloodHarness {
    host: Rc<MockHost>,
    client: Client,
    owner: Browser,
}

impl FloodHarness {
    fn new() -> Self {
        let (host, client) = MockHost::new();
        let owner = Browser::new_owner(&client);
        let github = [("DOORWARD_GITHUB_CLIENT_ID", "a"), ("DOORWARD_GITHUB_CLIENT_SECRET", "b")];
        host.deploy_config(
            &CONFIG.replace("starts_per_minute = 100000", "starts_per_minute = 60"),
            &github,
        );
        Self { host, client, owner }
    }

    /// Starts a flow with input of the maximum size, and returns whether it was accepted. `index`
    /// cycles through the kinds of flow.
    fn start_flow(&self, address: IpAddr, index: usize) -> bool {
        self.host.client_ip.set(Some(address));
        let (client, name) = (&self.client, "😀".repeat(120));
        let scopes = ["eval:write", "runs:read", "traces:write", "agent:read", "agent:execute"];
        let hint = format!("{}@{}.com", "a".repeat(64), vec!["b".repeat(60); 3].join("."));
        let response = match index % 5 {
            0 => Flow::Device.build_start_request(client, "", &scopes.join(" ")).send(),
            1 => {
                let body = json!({ "client_name": name, "requested_scopes": scopes });
                client.post_json("/api/agent-setup/start", body).send()
            }
            2 => {
                let body = json!({ "type": "service_auth", "login_hint": hint, "client_name": name, "requested_scopes": scopes });
                client.post_json("/oauth/identity", body).send()
            }
            3 => Flow::Code.build_start_request(client, "", "").send(),
            _ => {
                let redirect =
                    client.post_form("/auth/sign-in/github", &[]).send().assert_status(303);
                let state = redirect.get_redirect_parameter("state").unwrap();
                let cookie = redirect.header("set-cookie").split(';').next().unwrap();
                let callback = format!("/auth/callback/github?code=a&state={state}");
                let before = self.host.fetched_urls.borrow().len();
                let response = client.get(&callback).header("cookie", cookie).send();
                assert_eq!(self.host.fetched_urls.borrow().len() == before, response.status == 429);
                return response.status != 429;
            }
        };
        assert!([200, 201, 429].contains(&response.status), "{response:?}");
        response.status != 429
    }

    /// Starts `count` flows, and returns the number that were accepted.
    fn count_accepted_starts(&self, count: usize, get_address: impl Fn(usize) -> IpAddr) -> usize {
        (0..count).filter(|index| self.start_flow(get_address(*index), *index)).count()
    }

    /// Registers a client with `count` redirect URIs of `length` bytes, and returns its id.
    /// A quote is stored as two bytes.
    fn register_client(&self, count: usize, length: usize) -> String {
        let uri = |index| format!("{:\"<length$}", format!("{CALLBACK}/{index}/"));
        let body = json!({ "client_name": "😀".repeat(120), "redirect_uris": Vec::from_iter((0..count).map(uri)) });
        self.client
            .post_json("/oauth/register", body)
            .send()
            .assert_status(201)
            .get_string("/client_id")
    }

    /// Returns the row count and the byte count of the records whose keys start with `prefix`.
    fn measure_records(&self, prefix: &str) -> (usize, usize) {
        let partitions = self.host.partitions.borrow();
        let rows = partitions.values().flat_map(|partition| &partition.rows);
        let sizes = rows.filter(|(key, _)| key.starts_with(prefix));
        sizes.fold((0, 0), |(rows, bytes), (key, row)| {
            (rows + 1, bytes + key.len() + row.value.len())
        })
    }

    fn count_writes(&self) -> usize {
        self.host.partitions.borrow().values().map(|partition| partition.write_count).sum()
    }

    fn assert_flows_succeed(&self, address: IpAddr) {
        self.host.client_ip.set(Some(address));
        for flow in Flow::ALL {
            self.client.get_me(&flow.obtain_token(&self.owner, "")).assert_status(200);
        }
    }
}

fn create_ipv6_address(site: usize, subnet: usize, interface_id: usize) -> IpAddr {
    Ipv6Addr::new(0x2001, 0xdb8, site as u16, subnet as u16, 0, 0, 0, interface_id as u16).into()
}

#[test]
fn address_over_rate_limit_causes_no_writes() {
    let ipv4 = Ipv4Addr::new(192, 0, 2, 1);
    let mapped = |index: usize| [ipv4.into(), ipv4.to_ipv6_mapped().into()][index % 2];
    let senders: [&dyn Fn(usize) -> IpAddr; 2] =
        [&mapped, &|interface_id| create_ipv6_address(0, 0, interface_id)];
    for get_address in senders {
        let flood = FloodHarness::new();
        assert_eq!(flood.count_accepted_starts(100, get_address), 60);
        let write_count = flood.count_writes();
        assert_eq!(
            (flood.count_accepted_starts(700, get_address), flood.count_writes()),
            (0, write_count)
        );
        flood.assert_flows_succeed(UNRELATED_ADDRESS);
        flood.assert_flows_succeed(create_ipv6_address(0, 1, 0));
        flood.host.advance_clock(MINUTE);
        assert_eq!(flood.count_accepted_starts(100, get_address), 60);
    }
}

#[test]
fn ipv6_site_is_limited_to_ten_address_rates() {
    let flood = FloodHarness::new();
    assert_eq!(flood.count_accepted_starts(700, |subnet| create_ipv6_address(0, subnet, 0)), 600);
    let write_count = flood.count_writes();
    assert_eq!(
        (
            flood.count_accepted_starts(50, |subnet| create_ipv6_address(0, 700 + subnet, 0)),
            flood.count_writes()
        ),
        (0, write_count)
    );
    flood.assert_flows_succeed(create_ipv6_address(1, 0, 0));
}

#[test]
fn correct_user_code_refunds_address_and_site_counters() {
    let flood = FloodHarness::new();
    flood.host.client_ip.set(Some(create_ipv6_address(0, 0, 0)));
    let attempt = Flow::Device.start(&flood.owner, "");
    attempt.open_consent_page(&flood.owner).assert_status(200);
    let counters = flood.host.list_records("meter/guesses/");
    assert!(counters.len() == 3 && counters.iter().all(|counter| counter.contains(r#""used":0"#)));
}

#[test]
fn authorize_and_sign_in_redirects_store_nothing() {
    let flood = FloodHarness::new();
    let link = Flow::Code.start(&flood.owner, "").link;
    let (write_count, partitions) = (flood.count_writes(), flood.host.partitions.borrow().len());
    for index in 0..100 {
        flood.host.client_ip.set(Some(create_ipv6_address(index, 0, 0)));
        flood.client.get(&link).send().assert_status(303);
        let metadata_url = format!("https://example.com/{index}.json");
        flood
            .client
            .get(&flood.client.build_authorize_url(&metadata_url, &[]))
            .send()
            .assert_status(303);
        flood.client.post_form("/auth/sign-in/github", &[]).send().assert_status(303);
    }
    assert_eq!(
        (flood.count_writes(), flood.host.partitions.borrow().len()),
        (write_count, partitions)
    );
    assert!(flood.host.fetched_urls.borrow().is_empty() && flood.host.cache.borrow().is_empty());
}

#[test]
fn flood_from_distinct_addresses_keeps_storage_bounded() {
    const PER_MINUTE: usize = 100;
    let flood = FloodHarness::new();
    for minute in 0..25 {
        let get_address = |index: usize| match minute * PER_MINUTE + index {
            number if number.is_multiple_of(2) => create_ipv6_address(number, 0, 0),
            number => Ipv4Addr::from_bits(0x0a00_0000 + number as u32).into(),
        };
        assert_eq!(flood.count_accepted_starts(PER_MINUTE, get_address), PER_MINUTE);
        if minute % 8 == 0 {
            flood.assert_flows_succeed(UNRELATED_ADDRESS);
        }
        // Three of five starts create a pending authorization. A shard deletes expired rows only at
        // its next write.
        let (authorization_count, bytes) = flood.measure_records("claim/");
        let expected = (minute + 1).min(10) * PER_MINUTE * 3 / 5..=11 * PER_MINUTE * 3 / 5;
        assert!(
            expected.contains(&authorization_count),
            "{authorization_count} authorizations in minute {minute}"
        );
        assert!(bytes + flood.measure_records("user_code/").1 <= authorization_count * 1500);
        assert!((PER_MINUTE..=2 * PER_MINUTE).contains(&flood.measure_records("meter/starts/").0));
        flood.host.advance_clock(MINUTE);
    }
}

/// All registrations come from one address, so that they are stored in one shard.
#[test]
fn registration_flood_evicts_only_oldest_unapproved_clients() {
    let flood = FloodHarness::new();
    flood.host.deploy_config(CONFIG, &[]);
    let is_known = |id: &str| flood.host.list_records(&format!("client/{id}")).len() == 1;
    let approved = Flow::Code.start_and_approve(&flood.owner, "").client_id;
    let (oldest, next) = (flood.register_client(1, 512), flood.register_client(1, 512));

    // Each of these is close to the maximum request size.
    let large: Vec<_> = (0..130).map(|_| flood.register_client(20, 1630)).collect();
    assert_eq!([1, 2].map(|index| is_known(&large[index])), [false, true]);
    (0..4094).for_each(|_| drop(flood.register_client(1, 512)));
    assert!(is_known(&oldest));
    flood.register_client(1, 512);
    assert_eq!([&approved, &oldest, &next].map(|id| is_known(id)), [true, false, true]);

    let [clients, slots] = ["client/", "place/"].map(|table| flood.measure_records(table));
    assert_eq!((clients.0, slots.0), (4096 + 128 + 1, 4096 + 128));
    assert!((15_000_000..16_000_000).contains(&(clients.1 + slots.1)), "{clients:?} {slots:?}");
    flood.host.client_ip.set(None);
    flood.client.get_me(&Flow::Code.obtain_token(&flood.owner, "")).assert_status(200);
}

#[test]
fn registrations_at_the_default_rate_evict_only_other_bursts() {
    let flood = FloodHarness::new();
    flood.host.deploy_config(&CONFIG.replace("starts_per_minute = 100000", ""), &[]);
    let is_stored = |id: &str| flood.host.list_records(&format!("client/{id}")).len() == 1;
    let large_id = flood.register_client(2, 512);
    let mut ids = Vec::from_iter((1..1200).map(|_| flood.register_client(1, 512)));
    Flow::Code.build_start_request(&flood.client, "", "").send().assert_status(429);
    for _ in 0..3 {
        flood.host.advance_clock(MINUTE);
        ids.extend((0..1200).map(|_| flood.register_client(1, 512)));
    }
    // The first 60 starts of each minute are not a burst.
    assert_eq!([&large_id, &ids[58], &ids[59]].map(|id| is_stored(id)), [true, true, false]);
    assert_eq!(flood.measure_records("client/").0, 4 * 60 + 4096);

    flood.host.advance_clock(MINUTE);
    (0..200).for_each(|_| drop(flood.register_client(2, 512)));
    assert!(is_stored(&large_id));
    assert_eq!(flood.measure_records("client/").0, 5 * 60 + 4096 + 128);
}

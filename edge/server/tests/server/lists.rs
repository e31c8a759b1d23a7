//! The number of rows that a page of a list reads, as the list grows.

use crate::mock_host::{CONFIG, MockHost};
use host_tests::{Flow, Team};
use std::time::Duration;

#[test]
fn page_read_count_is_independent_of_list_length() {
    let (host, client) = MockHost::new();
    let organization = Team::new(&client);
    let join = format!(
        "join.'@example.org' = {{ organization = '{}', role = 'viewer' }}",
        organization.id
    );
    host.deploy_config(&format!("{CONFIG}[sign_in]\n{join}"), &[]);
    let admin = Flow::Device.obtain_token(&organization.owner, "admin:keys");
    let (key, invitation) = (
        organization.open_page("/keys/new").fill_form(&[]),
        organization.open_page("/invitations").fill_form(&[]),
    );
    let add_entries = |range: std::ops::Range<u32>| {
        for index in range {
            let (name, email) = (format!("Key {index}"), format!("p{index}@example.org"));
            key.clone()
                .with_fields(&[("name", &name), ("form_id", &name)])
                .send()
                .assert_status(200);
            invitation
                .clone()
                .with_fields(&[("email", &format!("i{email}"))])
                .send()
                .assert_status(303);
            client.post_form("/auth/sign-in", &[("email", &email)]).send().assert_status(303);
        }
    };
    let owner = &organization.owner.email;
    let pages = [
        "/members".into(),
        "/invitations".into(),
        "/keys".into(),
        "/keys?project=default".into(),
        "/audit".into(),
        "/audit?event=member.joined&to=2027-01-15".into(),
        format!("/audit?about={owner}&event=member.invited"),
        // The only match is the oldest event.
        format!("/audit?about={owner}&event=organization.created"),
    ];
    let count_reads =
        || host.partitions.borrow().values().map(|partition| partition.read_count).sum::<usize>();
    let measure_reads = |operation: &dyn Fn()| {
        let before = count_reads();
        operation();
        count_reads() - before
    };
    let measure_pages = || {
        // The key has no lease at the start of either measurement.
        host.advance_clock(Duration::from_secs(2));
        let mut read_counts: Vec<usize> = pages
            .iter()
            .map(|page: &String| {
                measure_reads(&|| {
                    assert!(matches!(organization.open_page(page).list_table_rows().len(), 1 | 25))
                })
            })
            .collect();
        read_counts.push(measure_reads(&|| {
            drop(client.get("/api/admin/keys").bearer_auth(&admin).send().assert_status(200))
        }));
        read_counts
    };
    add_entries(0..100);
    let short_list_counts = measure_pages();
    add_entries(100..600);
    assert_eq!(measure_pages(), short_list_counts);
}

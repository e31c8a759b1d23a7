//! Tests of tokenization, ranking, snippets and the index.

use crate::memory::{MemoryWorkspace, create_rng, delete_asset, patch_asset, upsert_note};
use doorward_workspace::search::{SearchAssets, find_matches};
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn build_search(text: &str) -> SearchAssets {
    SearchAssets { query: text.into(), ..SearchAssets::default() }
}

#[test]
fn search_ignores_case_accents_and_normalization_form() {
    for (text, matching_query, non_matching_query) in [
        ("Refunds are given", "REFUND", "fund"),
        ("She is returning it", "returns", "turn"),
        ("Crème brûlée", "creme", "crime"),
        ("Cre\u{300}me", "crème", "cre"),
        ("Straße", "STRASSE", "stra"),
        ("İstanbul ılık", "ILIK", "stanbul"),
        ("Łódź, Ærø", "lodz", "odz"),
        ("Việt Nam", "viet", "vet"),
        ("ＡＢＣ ﬁnance", "finance", "nance"),
        ("hy\u{AD}phen", "hyphen", "phen"),
        ("max_retries=3", "retry", "4"),
        ("Οδυσσεύς", "ΟΔΥΣΣΕΥΣ", "οδυ"),
        ("Ёлка стоит", "елка", "ел"),
        ("שָׁלוֹם", "שלום", "של"),
        ("مَرْحَبًا", "مرحبا", "مر"),
        ("हिन्दी भाषा", "हिन्दी", "हिन"),
        ("我们的退货政策是三十天", "退货", "货退"),
        ("我们的退货政策", "货", "猫"),
        ("新しいiPhoneを買う", "iphone", "phone"),
        ("返品ﾎﾟﾘｼｰについて", "ポリシー", "ホリ"),
        ("환불정책은 간단합니다", "\u{110C}\u{1165}\u{11BC}\u{110E}\u{1162}\u{11A8}", "저채"),
        ("นโยบายการคืนสินค้า", "สินค้า", "แมว"),
    ] {
        let mut workspace = MemoryWorkspace::default();
        workspace.stage_and_merge(json!([upsert_note("it", 0, "T", text)]));
        assert_eq!(
            (
                workspace.search_ids(matching_query).len(),
                workspace.search_ids(non_matching_query).len()
            ),
            (1, 0),
            "{text}"
        );
        assert_eq!(find_matches(text, matching_query).len(), 1, "{text}");
    }
}

#[test]
fn title_matches_and_rare_terms_rank_higher() {
    let mut workspace = MemoryWorkspace::default();
    workspace.stage_and_merge(
        (0..9).map(|n| upsert_note(&format!("n{n}"), 0, "Other", "the the the policy")).collect(),
    );
    workspace.stage_and_merge(json!([
        upsert_note("titled", 0, "Returns policy", "Thirty days."),
        upsert_note("both", 0, "Shop", "Our policy on returns."),
        upsert_note("rare", 0, "Shop", "Our view on returns."),
        upsert_note("long", 0, "Shop", &format!("{} returns", "padding ".repeat(900))),
    ]));
    assert_eq!(workspace.search_ids("returns policy")[..4], ["titled", "both", "rare", "long"]);
    let mut count_hits_of_type = |name: &str| {
        workspace
            .execute_request(SearchAssets {
                asset_type: Some(name.into()),
                ..build_search("returns")
            })
            .unwrap()
            .total
    };
    assert_eq!([count_hits_of_type("note"), count_hits_of_type("knowledge_page")], [4, 0]);
}

#[test]
fn snippet_selects_passage_with_most_query_terms() {
    let (mut workspace, filler) = (MemoryWorkspace::default(), "lörem ipsum ".repeat(80));
    workspace.stage_and_merge(json!([upsert_note(
        "it",
        0,
        "Shop",
        &format!("Refunds. {filler}A refund takes\nthirty days. {filler}")
    )]));
    let mut snippet =
        |text| workspace.execute_request(build_search(text)).unwrap().results.remove(0).snippet;
    let passage = snippet("refund days");
    assert!(
        passage.starts_with('…')
            && passage.ends_with('…')
            && passage.contains(" A refund takes thirty days. ")
            && passage.chars().count() < 245,
        "{passage}"
    );
    assert!(snippet("shop").starts_with("Refunds. lörem"));
}

#[test]
fn invalid_query_returns_specific_error() {
    let get_error_message = |search| {
        MemoryWorkspace::default().execute_request::<SearchAssets>(search).unwrap_err().message
    };
    assert!(get_error_message(build_search(" ?! ")).contains("no letter or digit"));
    assert!(get_error_message(build_search(&"a".repeat(301))).contains("300 characters"));
    assert!(
        get_error_message(SearchAssets { limit: Some(0), ..build_search("a") })
            .contains("from 1 to 50")
    );
}

/// The test makes enough edits for common terms to reach every level of the index.
#[test]
fn index_stays_exact_and_bounded_after_many_edits() {
    let (mut rng, mut workspace) = (create_rng(), MemoryWorkspace::default());
    let mut pages = BTreeMap::<String, (u32, Vec<u32>)>::new();
    let mut checked = 0;
    for round in 0..24 {
        let start = rng.u32(..4000);
        let edit = |n| {
            let id = format!("n{n}");
            let (version, words) = pages.entry(id.clone()).or_default();
            *version += 1;
            if !words.is_empty() && rng.u8(..4) == 0 {
                words.clear();
                return delete_asset(&id, *version - 1);
            }
            *words = (0..rng.u8(8..16)).map(|_| 3000_f32.powf(rng.f32().powi(2)) as u32).collect();
            upsert_note(
                &id,
                *version - 1,
                "T",
                &words.iter().map(|word| format!("w{word} ")).collect::<String>(),
            )
        };
        workspace.stage_and_merge((start..start + 500).map(edit).collect());
        for word in [1, 2, 3, round + 4, rng.u32(30..3000)] {
            let matching = pages.iter().filter(|(_, (_, words))| words.contains(&word));
            let hits = workspace.execute_request(build_search(&format!("w{word}"))).unwrap();
            assert_eq!(hits.total, matching.count());
            assert!(hits.results.iter().all(|hit| pages[&hit.asset_id].1.contains(&word)));
            checked += hits.total;
        }
    }
    let index = || workspace.rows.iter().filter(|(key, _)| key.starts_with("index/"));
    assert!(checked > 0 && index().any(|(key, _)| key.starts_with("index/long/w1/")));
    assert!(index().all(|(_, row)| row.len() < 17_000));
}

#[test]
fn merging_long_page_writes_few_rows() {
    let (mut rng, mut workspace) = (create_rng(), MemoryWorkspace::default());
    let mut text = || (0..300).map(|_| format!("w{} ", rng.u32(..20_000))).collect::<String>();
    for n in 0..200 {
        workspace.stage_and_merge(json!([upsert_note(&format!("n{n}"), 0, "T", &text())]));
    }
    assert!(
        workspace.write_count / 200 <= 25,
        "{} rows a page, staged and merged",
        workspace.write_count / 200
    );
    let writes = workspace.write_count;
    workspace.stage_and_merge(json!([patch_asset("n0", 1, "title", Value::from("U"))]));
    assert!(workspace.write_count - writes <= 30);
}

/// In a small workspace a question's stop words are rare, so their inverse document frequency is
/// high.
#[test]
fn stop_words_do_not_outrank_question_subject() {
    let mut workspace = MemoryWorkspace::default();
    workspace.stage_and_merge(json!([
        upsert_note("leave", 0, "How do I book leave?", "Ask your manager. I can do it for you."),
        upsert_note(
            "values",
            0,
            "What we are about",
            "Who we are, and what is in it for our customers."
        ),
        upsert_note(
            "deploys",
            0,
            "Deployments",
            "Deploy Monday to Thursday. Revert with make rollback."
        ),
        upsert_note("refunds", 0, "Returns policy", "Refunds are given within thirty days."),
        upsert_note("rota", 0, "Pager rota", "Database alerts go to Priya."),
        upsert_note("helpdesk", 0, "IT helpdesk", "Laptops and passwords."),
    ]));
    let questions = [
        ("How do I revert a bad deploy?", "deploys"),
        ("what are we doing about refunds", "refunds"),
        ("Who is responsible for our database?", "rota"),
        ("what's in \"make rollback\" and how do I do it", "deploys"),
        ("how do I book leave", "leave"),
        ("who we are", "values"),
        ("IT", "helpdesk"),
    ];
    let first = questions.map(|(question, _)| workspace.search_ids(question).remove(0));
    assert_eq!(first, questions.map(|(_, page)| page));
}

#[test]
fn author_kind_field_is_not_indexed() {
    let mut workspace = MemoryWorkspace::default();
    let page = |id, body| {
        let content = json!({ "title": "T", "body": body, "owner": "", "last_updated": "2026-10-21T00:00:00Z", "last_updated_by": "ai" });
        json!({ "op": "upsert_asset", "asset_id": id, "asset_type": "knowledge_page", "base_version": 0, "content": content })
    };
    workspace
        .stage_and_merge(json!([page("tools", "Approved AI tools"), page("lunch", "At noon")]));
    assert_eq!(workspace.search_ids("AI"), ["tools"]);
}

//! A model-based test: random staging, revising, merging and closing, compared with a model that
//! keeps a full snapshot of each release.

use crate::memory::{
    MemoryWorkspace, create_rng, delete_asset, link_operation, patch_asset, upsert_note,
};
use doorward_workspace::asset::ListAssets;
use doorward_workspace::stage::StageResult;
use doorward_workspace::transfer::ExportAssets;
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const IDS: [&str; 6] = ["a", "a-1", "a.b", "b", "c", "d"];
const WORDS: [&str; 5] = ["red", "green", "blue", "black", "pink"];

#[derive(Clone, Default, PartialEq)]
struct ModelAsset {
    version: u32,
    /// `None` if the asset is not live.
    text: Option<String>,
    links: BTreeSet<(String, String)>,
}

type ModelAssets = BTreeMap<&'static str, ModelAsset>;

/// Applies `edits`, which hold base versions, to `merged`. Returns `None` if a link would dangle.
fn apply_edits(merged: &ModelAssets, edits: &ModelAssets) -> Option<ModelAssets> {
    let mut after = merged.clone();
    after.extend(
        edits
            .iter()
            .map(|(id, edit)| (*id, ModelAsset { version: edit.version + 1, ..edit.clone() })),
    );
    let has_no_dangling_link = after
        .values()
        .flat_map(|asset| &asset.links)
        .all(|(_, to)| after[to.as_str()].text.is_some());
    has_no_dangling_link.then_some(after)
}

/// Returns a random operation, and whether the model accepts it.
fn generate_operation(
    rng: &mut Rng,
    merged: &ModelAssets,
    edits: &mut ModelAssets,
) -> (Value, bool) {
    let (id, to) = (rng.choice(IDS).unwrap(), IDS[rng.usize(..3)]);
    let (predicate, stale) = (rng.choice(["uses", "cites"]).unwrap(), rng.u8(..15) == 0);
    let text = format!("{} {}", rng.choice(WORDS).unwrap(), rng.choice(WORDS).unwrap());
    let base = merged[id].version + u32::from(stale);
    let edit = edits.entry(id).or_insert_with(|| merged[id].clone());
    let (live, pair) = (edit.text.is_some(), (predicate.to_owned(), to.to_owned()));
    let (operation, valid) = match rng.u8(..12) {
        0..2 => (upsert_note(id, base, "T", edit.text.insert(text)), true),
        2 => (patch_asset(id, base, "text", json!(edit.text.insert(text))), live),
        3..6 => {
            (edit.text, edit.links) = (None, BTreeSet::new());
            (delete_asset(id, base), live)
        }
        6..8 => (
            link_operation("add_link", id, base, predicate, to),
            live && id != to && edit.links.insert(pair),
        ),
        8..11 => (link_operation("remove_link", id, base, predicate, to), edit.links.remove(&pair)),
        _ => {
            let old = edit
                .links
                .take(&pair)
                .or_else(|| edit.links.extract_if(.., |(_, other)| other == to).next());
            edit.links.insert(pair);
            (link_operation("update_link", id, base, predicate, to), old.is_some())
        }
    };
    (operation, valid && !stale)
}

fn assert_matches_model(workspace: &mut MemoryWorkspace, merged: &ModelAssets) {
    let live = || merged.iter().filter(|(_, asset)| asset.text.is_some());
    let list = workspace.execute_request(ListAssets::default()).unwrap();
    assert!(list.assets.iter().map(|asset| &asset.asset_id).eq(live().map(|(id, _)| id)));
    assert_eq!(list.total as usize, live().count());
    for (id, expected) in merged {
        let actual = workspace.read_asset(id).ok();
        assert_eq!(
            actual.as_ref().and_then(|asset| asset.content["text"].as_str()),
            expected.text.as_deref()
        );
        let Some(actual) = actual else { continue };
        assert_eq!(actual.version, expected.version);
        assert_eq!(
            BTreeSet::from_iter(actual.links.into_iter().map(|link| (link.predicate, link.to_id))),
            expected.links
        );
        let sources = merged.iter().flat_map(|(from, asset)| {
            asset
                .links
                .iter()
                .filter(|(_, to)| to == id)
                .map(|(predicate, _)| (from.to_string(), predicate.clone()))
        });
        assert_eq!(
            BTreeSet::from_iter(
                actual.linked_from.into_iter().map(|link| (link.from_id, link.predicate))
            ),
            sources.collect()
        );
    }
    for word in WORDS {
        let matching = live().filter(|(_, asset)| asset.text.as_ref().unwrap().contains(word));
        assert_eq!(
            BTreeSet::from_iter(workspace.search_ids(word)),
            matching.map(|(id, _)| id.to_string()).collect()
        );
    }
}

#[test]
fn random_operations_match_model_and_releases_are_immutable() {
    let (mut rng, mut workspace) = (create_rng(), MemoryWorkspace::default());
    let mut releases = vec![ModelAssets::from(IDS.map(|id| (id, ModelAsset::default())))];
    let (mut open, mut covered_outcomes) =
        (Vec::<(StageResult, ModelAssets)>::new(), BTreeSet::new());
    for _ in 0..20_000 {
        let merged = releases.last().unwrap().clone();
        let is_current =
            |edits: &ModelAssets| edits.iter().all(|(id, edit)| edit.version == merged[id].version);
        if open.len() > 5 {
            let ((stage_result, edits), merge) =
                (open.swap_remove(rng.usize(..open.len())), rng.u8(..8) > 0);
            let after = apply_edits(&merged, &edits).filter(|_| is_current(&edits));
            let decided = workspace.decide_change(&stage_result, merge);
            assert_eq!(decided.is_ok(), !merge || after.is_some(), "{decided:?}");
            if decided.is_err() {
                workspace.decide_change(&stage_result, false).unwrap();
            }
            covered_outcomes.insert(format!(
                "merge {merge}, fresh {}, whole {}",
                is_current(&edits),
                after.is_some()
            ));
            releases.extend(after.filter(|_| merge));
            assert_matches_model(&mut workspace, releases.last().unwrap());
            continue;
        }
        let revised = open
            .iter()
            .position(|(_, edits)| is_current(edits) && apply_edits(&merged, edits).is_some())
            .filter(|_| rng.u8(..4) == 0);
        let mut edits = revised.map(|index| open[index].1.clone()).unwrap_or_default();
        let (operations, valid): (Vec<_>, Vec<_>) = (0..rng.choice([1, 1, 1, 2, 3]).unwrap())
            .map(|_| generate_operation(&mut rng, &merged, &mut edits))
            .unzip();
        edits.retain(|id, edit| *edit != merged[id]);
        let expected =
            !valid.contains(&false) && !edits.is_empty() && apply_edits(&merged, &edits).is_some();
        // Most random requests are invalid. Skipping most of those leaves more changes to merge.
        if !expected && rng.u8(..8) > 0 {
            continue;
        }
        let input = json!({ "operations": operations, "change": revised.map(|index| open[index].0.change) });
        let staged = workspace.stage_as("agent", input.clone());
        assert_eq!(staged.is_ok(), expected, "{input}: {staged:?}");
        if let Ok(stage_result) = staged {
            covered_outcomes.extend(
                operations.iter().map(|operation| operation["op"].as_str().unwrap().into()),
            );
            if let Some(index) = revised {
                assert!(
                    workspace.decide_change(&open.swap_remove(index).0, true).is_err(),
                    "an old revision merged"
                );
                covered_outcomes.insert("revised".into());
            }
            open.push((stage_result, edits));
        }
    }
    for (release, expected) in releases.iter().enumerate() {
        let part = workspace
            .execute_request(ExportAssets { release: Some(release as u32), cursor: None })
            .unwrap();
        let texts = part
            .assets
            .iter()
            .map(|asset| (&*asset.asset_id, asset.content["text"].as_str().unwrap()));
        assert!(
            texts.eq(expected.iter().filter_map(|(id, asset)| Some((*id, asset.text.as_deref()?))))
        );
        assert_eq!(
            part.links.len(),
            expected.values().map(|asset| asset.links.len()).sum::<usize>()
        );
    }
    let merges = ["true, whole true", "true, whole false", "false, whole false"]
        .map(|end| format!("merge true, fresh {end}"));
    let others =
        "upsert_asset patch_asset delete_asset add_link remove_link update_link revised".split(' ');
    for outcome in others.chain(merges.iter().map(String::as_str)) {
        assert!(covered_outcomes.contains(outcome), "no case reached {outcome}");
    }
}

//! Checks that the files and tests to which the docs link exist.

use std::fs;
use std::path::Path;

#[test]
fn linked_files_and_tests_exist() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let mut test_link_count = 0;
    for page in ["security.md", "architecture.md"] {
        let text = fs::read_to_string(docs.join(page)).unwrap();
        for (label, rest) in text.split('[').filter_map(|link| link.split_once("](")) {
            let target = rest.split([')', '#']).next().unwrap();
            assert!(docs.join(target).exists(), "{page} links to {target}, which does not exist");
            if target.contains("tests/") && docs.join(target).is_file() {
                let source = fs::read_to_string(docs.join(target)).unwrap();
                assert!(source.contains(label), "{page} names {label}, which is not in {target}");
                test_link_count += 1;
            }
        }
    }
    assert!(test_link_count > 0, "no link to a test was found");
}

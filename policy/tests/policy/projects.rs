//! Tests the rules for creating and deleting projects.

use doorward_policy::id::ProjectId;
use doorward_policy::project::{ProjectCreation, ProjectError, check_project_deletion};

#[test]
fn creation_requires_unused_id_and_count_below_limit() {
    let id = &ProjectId::new("web");
    for (is_id_in_use, was_id_deleted, project_count, expected) in [
        (false, false, 99, Ok(())),
        (false, false, 100, Err(ProjectError::LimitReached)),
        (false, true, 100, Err(ProjectError::IdRetired(id.clone()))),
        (true, false, 100, Err(ProjectError::IdInUse(id.clone()))),
    ] {
        let creation = ProjectCreation { id, is_id_in_use, was_id_deleted, project_count };
        assert_eq!(creation.check_creation(), expected);
    }
}

#[test]
fn only_default_project_cannot_be_deleted() {
    let results = ["web", "default"].map(|id| check_project_deletion(&ProjectId::new(id)));
    assert_eq!(results, [Ok(()), Err(ProjectError::DefaultProject)]);
}

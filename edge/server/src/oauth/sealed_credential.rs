//! Encrypts the token of an approved pending authorization, which is stored until redemption.

use crate::InternalError;
use crate::error::{ErrorCode, HttpError};
use crate::host::random::Random;
use crate::keys::KeyRing;
use crate::token::AccessToken;
use doorward_policy::credential::Grant;
use doorward_policy::email::Email;
use doorward_policy::label::Label;
use doorward_store::credentials::{Approval, SealedCredential};

/// Generates the token of a new credential for `grant`, and encrypts it with the credential's id as
/// associated data.
pub fn seal_credential(
    keys: &KeyRing,
    random: &Random,
    grant: Grant,
    client_name: Option<Label>,
    approver_email: Email,
) -> Result<SealedCredential, InternalError> {
    let token = AccessToken::generate(keys, random, grant.kind, &grant.organization)?;
    let credential = token.credential_id().clone();
    let sealed_token =
        keys.encrypt_secret(token.expose_secret(), credential.as_str(), random.generate_bytes()?)?;
    let approval = Approval { credential, grant, client_name };
    Ok(SealedCredential { approval, approver_email, sealed_token })
}

/// Decrypts the token. Returns `invalid_grant` if its root secret has since been removed.
pub fn unseal_token(keys: &KeyRing, sealed: &SealedCredential) -> Result<AccessToken, HttpError> {
    let text = keys.decrypt_secret(&sealed.sealed_token, sealed.approval.credential.as_str());
    text.and_then(|text| AccessToken::verify(keys, &text)).ok_or_else(|| {
        let message = "the service's secret has changed since the approval; start again";
        HttpError::new(ErrorCode::InvalidGrant, message)
    })
}

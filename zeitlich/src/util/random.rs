//! Random names.

/// 74 random bits, short enough to type.
pub(crate) fn random() -> String {
    format!("{:020x}", uuid::Uuid::new_v4().as_u128() >> 48)
}

/// 122 random bits as 32 hexadecimal digits, for what nobody may guess or repeat.
pub(crate) fn token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

//! The variables of a grant, as changes to an environment.

/// `None` means unset. A grant blanks the size variables that were inherited from another lease.
pub fn changes(env: &[(String, String)]) -> impl Iterator<Item = (&str, Option<&str>)> {
    env.iter().map(|(name, value)| {
        // An empty list of devices is a real value.
        let own = name.strip_prefix("GPUDIBS_");
        let is_size = own.is_some_and(|own| !matches!(own, "UUIDS" | "OUTER_DEVICES"));
        let is_blanked = is_size && value.is_empty();
        (name.as_str(), (!is_blanked).then_some(value.as_str()))
    })
}

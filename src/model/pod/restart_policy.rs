//! A pod's `restartPolicy`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestartPolicy {
    Never,
    OnFailure,
    /// As a default, this switches defaulting and its rule off.
    Always,
}

impl RestartPolicy {
    pub const CHOICES: [(&str, Self); 3] =
        [("Never", Self::Never), ("OnFailure", Self::OnFailure), ("Always", Self::Always)];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::CHOICES.iter().find(|(known, _)| *known == name).map(|(_, policy)| *policy)
    }

    pub fn name(self) -> &'static str {
        Self::CHOICES[self as usize].0
    }
}

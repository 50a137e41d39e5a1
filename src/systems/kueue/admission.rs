//! Kueue: the pods that its templates become.

use super::Kueue;
use crate::systems::Admission;

impl Admission for Kueue {}

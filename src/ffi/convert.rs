//! Fills the C records from the Rust API's types. `bindings/generator/rust.rs` writes a function
//! for each record, named after it, and declares the records to be Send and Sync.

use super::memory::{Arena, number};
use super::{admin::*, doctor::*, grant::*, history::*, lease_status::*};
use super::{request::*, sizes::*, snapshot::*, text::*};

include!(concat!(env!("OUT_DIR"), "/convert.rs"));

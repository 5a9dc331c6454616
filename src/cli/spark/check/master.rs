//! The Master's `/json/` page.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use gpudibs::printable;
use serde::Deserialize;

use crate::failure::{Failure, Result};

/// Far above the page of any real cluster.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
struct Page {
    workers: Vec<Row>,
    status: Option<String>,
}

/// A Worker, as the Master lists it.
#[derive(Deserialize)]
pub struct Row {
    pub id: String,
    pub host: String,
    pub port: u16,
    webuiaddress: String,
    state: String,
    #[serde(default)]
    resources: BTreeMap<String, Offer>,
}

#[derive(Deserialize)]
struct Offer {
    addresses: Vec<String>,
}

impl Row {
    pub fn is_dead(&self) -> bool {
        self.state == "DEAD"
    }

    pub fn web_ui_port(&self) -> Option<u16> {
        let (_, port) = self.webuiaddress.trim_end_matches('/').rsplit_once(':')?;
        port.parse().ok()
    }

    pub fn addresses(&self, resource: &str) -> &[String] {
        self.resources.get(resource).map_or(&[], |it| &it.addresses)
    }
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<Row>> {
    let (name, source): (_, io::Result<Box<dyn Read>>) = if path == Path::new("-") {
        ("standard input".into(), Ok(Box::new(io::stdin())))
    } else {
        let file = File::open(path).map(|file| Box::new(file) as _);
        (path.to_string_lossy(), file)
    };
    let unreadable = |cause| Failure::usage(format!("cannot read {name}: {cause}"));
    let source = source.map_err(unreadable)?;
    let mut content = Vec::new();
    source
        .take(MOST_BYTES)
        .read_to_end(&mut content)
        .map_err(unreadable)?;
    let content = content
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&content);
    let page: Page = serde_json::from_slice(content).map_err(|cause| {
        Failure::usage(format!(
            "{name} is not a Spark Master's /json/ page: {}\n\
                 Fetch it as in: curl -fsS http://MASTER:8080/json/ | gpudibs spark check -",
            printable(&cause.to_string())
        ))
    })?;
    match page.status.filter(|status| status != "ALIVE") {
        Some(status) => Err(Failure::other(format!(
            "that Master is {}, so its list of Workers is incomplete; ask the one that is ALIVE",
            printable(&status)
        ))),
        None => Ok(page.workers),
    }
}

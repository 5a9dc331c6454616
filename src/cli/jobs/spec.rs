//! What was submitted. It never changes; later changes are in `updates`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use gpudibs::{Options, Request};
use serde::{Deserialize, Serialize};

use crate::args;
use crate::failure::Result;
use crate::supervisor::Survivors;
use crate::tasks::TaskSet;

/// The version of a job's files.
pub const FORMAT: u32 = 1;
pub const TASK: &str = "{task}";
pub const JOB: &str = "{job}";

#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub format: u32,
    /// Unix seconds, like every time in a job's files.
    pub submitted_at: u64,
    pub work: Work,
    /// `None` unless the job is an array.
    pub array: Option<TaskSet>,
    pub max_running: Option<u32>,
    pub directory: Word,
    pub umask: u32,
    pub output: Option<Word>,
    /// The pool's options, with its directory and machine spelt out.
    pub pool: Vec<(String, String)>,
    /// The request's keys, but for its name.
    pub keys: Vec<(String, String)>,
    pub name: Option<String>,
    pub survivors: Survivors,
    pub binds_cpus: bool,
    pub retries: u32,
    pub begin: Option<u64>,
    pub after: Vec<Dependency>,
    pub on_end: Option<Word>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Work {
    Command(Vec<Word>),
    /// The name of the file that the stored lines came from.
    Lines(Word),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dependency {
    pub job: u32,
    pub tasks: TaskSet,
    pub needs_success: bool,
}

/// An argument or a path. JSON has it as text, or as bytes if it is not UTF-8.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Word {
    Text(String),
    Bytes(Vec<u8>),
}

impl Word {
    pub fn new(word: impl AsRef<OsStr>) -> Self {
        let bytes = word.as_ref().as_bytes().to_vec();
        String::from_utf8(bytes).map_or_else(|it| Self::Bytes(it.into_bytes()), Self::Text)
    }

    pub fn get(&self) -> &OsStr {
        match self {
            Self::Text(text) => text.as_ref(),
            Self::Bytes(bytes) => OsStr::from_bytes(bytes),
        }
    }
}

fn replace(word: &OsStr, placeholder: &str, number: u32) -> OsString {
    let mut bytes = Vec::new();
    for chunk in word.as_bytes().utf8_chunks() {
        bytes.extend(
            chunk
                .valid()
                .replace(placeholder, &number.to_string())
                .bytes(),
        );
        bytes.extend(chunk.invalid());
    }
    OsString::from_vec(bytes)
}

impl Spec {
    pub fn tasks(&self) -> TaskSet {
        self.array.clone().unwrap_or_else(|| [0..=0].into())
    }

    pub fn has_conditions(&self) -> bool {
        self.begin.is_some() || !self.after.is_empty()
    }

    /// `7.3` for a task of an array, and otherwise `7`. It takes the job's id or its name.
    pub fn label(&self, job: impl std::fmt::Display, task: u32) -> String {
        match self.array {
            Some(_) => format!("{job}.{task}"),
            None => job.to_string(),
        }
    }

    /// Puts the task's number in place of `{task}`, if the job is an array.
    pub fn fill(&self, word: &OsStr, task: u32) -> OsString {
        match self.array {
            Some(_) => replace(word, TASK, task),
            None => word.to_owned(),
        }
    }

    /// Where `--output` sends a task's output.
    pub fn output_of(&self, job: u32, task: u32) -> Option<PathBuf> {
        let path = replace(&self.fill(self.output.as_ref()?.get(), task), JOB, job);
        Some(PathBuf::from(self.directory.get()).join(path))
    }

    pub fn options(&self) -> Result<Options> {
        let mut options = args::default_options()?;
        for (key, value) in &self.pool {
            options.set(key, value)?;
        }
        Ok(options)
    }

    pub fn request(&self, job: u32, task: u32) -> Result<Request> {
        let mut request = Request::new();
        // Status and history show the note, which leads from a lease back to its job.
        request.set("note", &format!("job {}", self.label(job, task)))?;
        for (key, value) in &self.keys {
            request.set(key, value)?;
        }
        if let Some(name) = &self.name {
            request.set("name", &self.label(name, task))?;
        }
        Ok(request)
    }
}

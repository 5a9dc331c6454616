//! The C ABI. Each module after the first four is a section of `gpudibs.h`, under the first line
//! of its comment. The rules that all functions share are in `cbindgen.toml`.
//!
//! The doc comments here are the reference for C, and for the records of C++, Python and Java. A
//! field whose comment says NULL or -1 is optional in those languages.
//!
//! Pointers arrive as `Option<&T>` and `Option<Box<T>>` wherever Rust can say so, which leaves
//! only text and arrays to be read with `unsafe`.

#![allow(unsafe_code, non_camel_case_types)]

mod boundary;
mod convert;
mod memory;
mod registry;

mod admin;
mod doctor;
mod error;
mod grant;
mod history;
mod lease;
mod lease_status;
mod options;
mod pool;
mod request;
mod sizes;
mod snapshot;
mod text;

/// The header lets any thread use a handle, so the compiler checks that each can be shared.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(pool::gpudibs_pool, lease::gpudibs_lease)>();
    is_shareable::<(request::gpudibs_request, options::gpudibs_options)>();
    is_shareable::<(snapshot::gpudibs_snapshot, error::gpudibs_error)>();
};

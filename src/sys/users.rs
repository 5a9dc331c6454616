//! Unix users and groups. A look-up may go to the network, so none happens under the lock.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::MaybeUninit;

use crate::ledger::Account;

pub(crate) fn current() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The user's name, or the number if it has none.
pub(crate) fn name(uid: u32) -> String {
    user(uid).map_or_else(|| uid.to_string(), |(name, _)| lossy(&name))
}

/// A name that the host does not know stands for itself.
pub(crate) fn account(name: &str) -> Account {
    let found = CString::new(name).ok().and_then(|name| {
        // SAFETY: the name is a C string that outlives the call.
        unsafe { look_up(libc::getpwnam_r, name.as_ptr(), |user| user.pw_uid) }
    });
    let uid = found.or(name.parse().ok());
    uid.map_or_else(|| Account::Name(name.to_owned()), Account::Uid)
}

pub(crate) fn group_name(gid: u32) -> Option<String> {
    // SAFETY: any number is a valid key, and the entry's name is a C string.
    unsafe {
        look_up(libc::getgrgid_r, gid, |it| {
            lossy(CStr::from_ptr(it.gr_name))
        })
    }
}

/// How this process stands to a group.
pub(crate) enum Membership {
    InEffect,
    /// Its user is a member, but was not when the session began.
    FromNextLogin,
    None,
}

pub(crate) fn membership(gid: u32) -> Membership {
    let mut in_effect = rustix::process::getgroups().unwrap_or_default();
    in_effect.push(rustix::process::getegid());
    if in_effect.iter().any(|own| own.as_raw() == gid) {
        Membership::InEffect
    } else if groups_at_login().is_some_and(|groups| groups.contains(&gid)) {
        Membership::FromNextLogin
    } else {
        Membership::None
    }
}

fn groups_at_login() -> Option<Vec<u32>> {
    const NGROUPS_MAX: c_int = 65536;
    let (name, primary) = user(current())?;
    let (mut groups, mut count) = (vec![0; NGROUPS_MAX as usize], NGROUPS_MAX);
    // SAFETY: the name is a C string, and the list has room for `count` groups.
    unsafe { libc::getgrouplist(name.as_ptr(), primary, groups.as_mut_ptr(), &raw mut count) };
    groups.truncate(count.try_into().ok()?);
    Some(groups)
}

/// The user's name and primary group.
fn user(uid: u32) -> Option<(CString, u32)> {
    // SAFETY: any number is a valid key, and the entry's name is a C string.
    unsafe {
        look_up(libc::getpwuid_r, uid, |it| {
            (CStr::from_ptr(it.pw_name).into(), it.pw_gid)
        })
    }
}

fn lossy(name: &CStr) -> String {
    name.to_string_lossy().into_owned()
}

/// Calls `read` while the entry's strings are valid.
///
/// # Safety
/// `call` must behave like `getpwuid_r`, and `key` must be valid for it.
unsafe fn look_up<K: Copy, E, T>(
    call: unsafe extern "C" fn(K, *mut E, *mut c_char, usize, *mut *mut E) -> c_int,
    key: K,
    read: impl FnOnce(&E) -> T,
) -> Option<T> {
    let (mut entry, mut result) = (MaybeUninit::uninit(), std::ptr::null_mut());
    // A group's entry lists all of its members.
    for size in [16 << 10, 4 << 20] {
        let mut buffer = vec![0; size];
        // SAFETY: the pointers are valid for the call. The result is then null, or points at `entry`,
        // whose strings are in `buffer`.
        unsafe {
            if call(
                key,
                entry.as_mut_ptr(),
                buffer.as_mut_ptr(),
                size,
                &mut result,
            ) != libc::ERANGE
            {
                return result.as_ref().map(read);
            }
        }
    }
    None
}

/// Names for many accounts, each looked up once.
#[derive(Default)]
pub(crate) struct Names(RefCell<HashMap<u32, String>>);

impl Names {
    pub fn of(&self, account: Account) -> String {
        match account {
            Account::Name(name) => name,
            Account::Uid(uid) => self
                .0
                .borrow_mut()
                .entry(uid)
                .or_insert_with(|| name(uid))
                .clone(),
        }
    }
}

//! Whether systemd-logind would kill a job when its user logs out.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::sys::locale::user_name;

/// An earlier directory's file hides a later one's of the same name.
const CONFIG_DIRS: [&str; 4] = ["/etc", "/run", "/usr/local/lib", "/usr/lib"];

pub fn warning() -> Option<String> {
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let units: Vec<&str> = cgroups.split(['/', '\n']).collect();
    let is_under = |start, end| {
        units
            .iter()
            .any(|it| it.starts_with(start) && it.ends_with(end))
    };
    if is_under("user@", ".service") {
        let lingers = Path::new("/var/lib/systemd/linger")
            .join(user_name())
            .exists();
        return (!lingers).then(|| {
            "systemd will kill the job when your last session ends; to prevent that, run `loginctl enable-linger`".to_owned()
        });
    }
    let has_session = std::env::var_os("XDG_SESSION_ID").is_some() && !is_under("", ".service");
    ((is_under("session-", ".scope") || has_session) && kills(&config(), &user_name())).then(|| {
        "logind will kill the job when you log out, as KillUserProcesses is on; to prevent that, run \
         `loginctl enable-linger` once, and submit with `systemd-run --user --scope gpudibs submit`".to_owned()
    })
}

/// The main file and then its drop-ins, so that the last setting wins.
fn config() -> String {
    let dirs = CONFIG_DIRS.map(|dir| Path::new(dir).join("systemd"));
    let main = dirs
        .iter()
        .map(|dir| dir.join("logind.conf"))
        .find(|it| it.exists());
    let listings = dirs
        .iter()
        .rev()
        .filter_map(|dir| fs::read_dir(dir.join("logind.conf.d")).ok());
    let drop_ins: BTreeMap<_, PathBuf> = listings
        .flatten()
        .flatten()
        .map(|it| (it.file_name(), it.path()))
        .collect();
    let drop_ins = drop_ins
        .into_values()
        .filter(|it| it.extension() == Some("conf".as_ref()));
    let texts = main
        .into_iter()
        .chain(drop_ins)
        .filter_map(|path| fs::read_to_string(path).ok());
    texts.collect::<Vec<_>>().join("\n")
}

fn kills(config: &str, user: &str) -> bool {
    let values = |key: &'static str| {
        let settings = config.lines().filter_map(|line| line.split_once('='));
        settings
            .filter(move |(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
    };
    // An empty value clears a list, and any other adds to it.
    let users = |key| -> Vec<&str> {
        let lists = values(key).rev().take_while(|list| !list.is_empty());
        lists.flat_map(str::split_whitespace).collect()
    };
    let is_excluded = match values("KillExcludeUsers").next() {
        Some(_) => users("KillExcludeUsers").contains(&user),
        None => user == "root",
    };
    // The shipped file has the built-in default as a comment.
    let setting = values("KillUserProcesses")
        .next_back()
        .or(values("#KillUserProcesses").next());
    let is_on = setting
        .is_some_and(|it| ["1", "yes", "y", "true", "t", "on"].contains(&&*it.to_lowercase()));
    let only = users("KillOnlyUsers");
    !is_excluded
        && if only.is_empty() {
            is_on
        } else {
            only.contains(&user)
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_and_the_lists_of_users_decide() {
        for (config, user, expected) in [
            ("", "ana", false),
            ("#KillUserProcesses=no", "ana", false),
            ("#KillUserProcesses=yes", "ana", true),
            (
                "#KillUserProcesses=no\nKillUserProcesses = True",
                "ana",
                true,
            ),
            ("KillUserProcesses=yes\nKillUserProcesses=no", "ana", false),
            ("KillUserProcesses=yes", "root", false),
            ("KillUserProcesses=yes\nKillExcludeUsers=", "root", true),
            (
                "KillUserProcesses=yes\nKillExcludeUsers=bo ana",
                "ana",
                false,
            ),
            ("KillUserProcesses=yes\nKillOnlyUsers=bo", "ana", false),
            ("KillOnlyUsers=bo\nKillOnlyUsers=ana", "bo", true),
        ] {
            assert_eq!(kills(config, user), expected, "{user}: {config}");
        }
    }
}

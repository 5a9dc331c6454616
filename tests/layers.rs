//! The modules of the library, and those of the command, form layers with no import circle.

use std::fs;
use std::path::Path;

/// Each module uses only those before it.
const LIBRARY: &str = "error limits text units program ledger sys inventory request config policy store \
                      liveness history report pool doctor ffi";
const COMMAND: &str = "failure sys tasks supervisor ui args commands spark jobs";

/// A file's code, or that of all files in a directory, without comments and unit tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap().map(|it| it.unwrap().path());
        return entries
            .filter(|it| !it.ends_with("tests"))
            .map(|it| code(&it))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines
        .filter(|line| !line.trim().starts_with("//"))
        .collect()
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|it| !it.is_empty())
}

#[test]
fn no_module_of_the_library_uses_a_later_one() {
    assert_layered("src/lib.rs", LIBRARY);
}

#[test]
fn no_module_of_the_command_uses_a_later_one() {
    assert_layered("src/cli/main.rs", COMMAND);
}

fn assert_layered(root: &str, layers: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
    let (src, root) = (root.parent().unwrap(), code(&root));
    let layers: Vec<&str> = layers.split_whitespace().collect();
    let exports: Vec<Vec<&str>> = root
        .split("pub use ")
        .skip(1)
        .map(|it| names(it.split(';').next().unwrap()).collect())
        .collect();
    for (at, layer) in layers.iter().enumerate() {
        let file = src.join(format!("{layer}.rs"));
        let code = code(&if file.exists() { file } else { src.join(layer) });
        for path in code.split("crate::").skip(1) {
            let count = if path.starts_with('{') { usize::MAX } else { 1 };
            for name in names(path.split('}').next().unwrap()).take(count) {
                let export = exports.iter().find(|names| names.contains(&name));
                let module = export.map_or(name, |names| names[0]);
                assert!(!layers[at + 1..].contains(&module), "{layer} uses {module}");
            }
        }
    }
}

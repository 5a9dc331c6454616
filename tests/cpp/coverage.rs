//! The wrapper keeps level with the C header.

use std::collections::BTreeSet;

const HEADER: &str = include_str!("../../include/gpudibs.h");
const WRAPPER: &str = concat!(
    include_str!("../../include/gpudibs.hpp"),
    include_str!("../../include/gpudibs/calls.hpp"),
    include_str!("../../include/gpudibs/records.hpp"),
);

fn without_comments(source: &str) -> String {
    let pieces = source.split("/*");
    let code: String = pieces
        .map(|piece| piece.split_once("*/").map_or(piece, |(_, code)| code))
        .collect();
    let lines = code.lines().map(|line| line.split("//").next().unwrap());
    lines.collect::<Vec<_>>().join("\n")
}

fn words(code: &str) -> impl DoubleEndedIterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// The functions, constants and record fields of `header` that `wrapper` does not use.
fn missing(header: &str, wrapper: &str) -> Vec<String> {
    let (header, wrapper) = (without_comments(header), without_comments(wrapper));
    let used: BTreeSet<_> = words(&wrapper).collect();
    let functions = header
        .split_inclusive('(')
        .filter_map(|text| words(text.strip_suffix('(')?).next_back());
    let constants = header
        .lines()
        .filter_map(|line| Some(line.strip_prefix("#define ")?.split_once(' ')?.0))
        .filter(|&name| !name.starts_with("GPUDIBS_VERSION"));
    let unused = functions
        .chain(constants)
        .filter(|name| !used.contains(name));
    let mut missing: Vec<_> = unused.map(str::to_owned).collect();

    for text in header.split("typedef struct ").skip(1) {
        let (record, rest) = text.split_once(' ').unwrap();
        let Some(body) = rest.strip_prefix('{') else {
            continue;
        };
        // A list or a pair has no type of its own, and is read where it is used.
        let reader = match wrapper.split_once(&format!("CopyOf<{record}>")) {
            Some((_, rest)) => rest.split_once("\n};").unwrap().0,
            None if used.contains(record) => &wrapper,
            None => "",
        };
        let reads = reader.split("c->").skip(1);
        let read: BTreeSet<_> = reads.filter_map(|text| words(text).next()).collect();
        let fields = body.split_once('}').unwrap().0.split(';');
        let unread = fields
            .filter_map(|field| words(field).next_back())
            .filter(|field| !read.contains(field));
        missing.extend(unread.map(|field| format!("{record}.{field}")));
    }
    missing
}

#[test]
fn wrapper_has_every_function_constant_and_field_of_the_header() {
    let missing = missing(HEADER, WRAPPER);
    assert!(missing.is_empty(), "add to gpudibs.hpp: {missing:#?}");
}

#[test]
fn addition_to_the_header_is_noticed_although_a_comment_names_it() {
    let header = HEADER.replace("} gpudibs_device;", "int32_t pid; } gpudibs_device;")
        + "#define GPUDIBS_MELTED 99\nvoid gpudibs_pool_melt(void);\n";
    let wrapper = format!("{WRAPPER}// GPUDIBS_MELTED, gpudibs_pool_melt\n");
    let found = missing(&header, &wrapper);
    for name in ["gpudibs_pool_melt", "GPUDIBS_MELTED", "gpudibs_device.pid"] {
        assert!(found.contains(&name.to_owned()), "{name}: {found:?}");
    }
}

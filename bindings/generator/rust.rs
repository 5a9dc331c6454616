//! `src/ffi/convert.rs`: fills each C record from the Rust type and fields of the same names.

use super::model::{Api, Field, Kind, Record};
use super::{concat, pascal_case};

/// `src/ffi` fills these by hand. The history is streamed, and the others have no Rust type.
const BY_HAND: [&str; 4] = ["history", "key_info", "resource", "sizes"];

pub fn conversions(api: &Api) -> String {
    let statuses = concat(&api.statuses, |it| format!("c\"{}\", ", it.name));
    let enums = concat(&api.enums, |family| {
        let (name, class, prefix) = (&family.name, pascal_case(&family.name), &family.prefix);
        let arms = concat(&family.constants, |constant| {
            let (name, variant) = (&constant.name, pascal_case(&constant.name));
            format!("        crate::{class}::{variant} => GPUDIBS_{prefix}{name},\n")
        });
        format!("fn {name}(from: crate::{class}) -> i32 {{\n    match from {{\n{arms}    }}\n}}\n")
    });
    let records = concat(&api.records, |record| shareable(record) + &function(record));
    format!("pub const STATUS_NAMES: &[&std::ffi::CStr] = &[{statuses}];\n{enums}{records}")
}

fn shareable(record: &Record) -> String {
    concat(["Send", "Sync"], |marker| {
        let reason = "it owns nothing, and points only into an arena that never changes";
        let name = &record.name;
        format!("// SAFETY: {reason}.\nunsafe impl {marker} for gpudibs_{name} {{}}\n")
    })
}

fn function(record: &Record) -> String {
    let (name, class) = (&record.name, pascal_case(&record.name));
    if record.is_collection() || BY_HAND.contains(&name.as_str()) {
        return String::new();
    }
    let fields = concat(&record.fields, |field| {
        let name = &field.name;
        let count = concat(&field.count, |it| format!(" {it}: from.{name}.len(),"));
        format!("        {name}: {},{count}\n", value(field))
    });
    format!(
        "pub fn {name}(from: &crate::{class}, arena: &mut Arena) -> gpudibs_{name} {{
    gpudibs_{name} {{\n{fields}    }}\n}}\n"
    )
}

fn value(field: &Field) -> String {
    let from = format!("from.{}", field.spelled_enum().unwrap_or(&field.name));
    let is_word = field.spelled_enum().is_some();
    let (is_list, is_optional) = (field.count.is_some(), field.is_optional());
    match &field.kind {
        Kind::Text if is_list => format!("arena.texts(&{from})"),
        Kind::Text if is_word && is_optional => {
            format!("arena.optional_text({from}.map(|it| it.as_str()))")
        }
        Kind::Text if is_word => format!("arena.text({from}.as_str())"),
        Kind::Text if is_optional => format!("arena.optional_text({from}.as_ref())"),
        Kind::Text => format!("arena.text(&{from})"),
        Kind::Record(name) if is_list => format!("arena.records(&{from}, {name})"),
        Kind::Record(name) if is_optional => format!("arena.record({from}.as_ref(), {name})"),
        Kind::Record(name) => format!("arena.record(Some(&{from}), {name})"),
        Kind::Enum(name) => format!("{name}({from})"),
        _ if is_list => format!("arena.keep({from}.clone())"),
        _ if is_optional => format!("number({from})"),
        Kind::Number(c_type) if !c_type.starts_with("int") => from,
        _ => format!("number(Some({from}))"),
    }
}

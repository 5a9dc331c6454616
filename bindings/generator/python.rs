//! The keywords of `gpudibs.Keys`, and the classes of `_records.py`.

use super::model::{Api, Field, Key, Kind};
use super::{concat, pascal_case};

pub fn keys(keys: &[Key]) -> String {
    concat(keys, |key| {
        let annotation = match key.kind.as_str() {
            "FLAG" => "bool",
            "GPUS" => "int | Literal[\"all\"]",
            "COUNT" | "RANK" => "int",
            "CPUS" => "float | str",
            "SIZE" => "Size",
            "DURATION" => "Duration",
            "LIST" => "Devices",
            "RESOURCE" => "Resources",
            "GROUP" => "Gang",
            _ => "str",
        };
        format!("    {}: {annotation} | None\n", key.identifier())
    })
}

pub fn records(api: &Api) -> String {
    concat(&api.records, |record| {
        let has_deadline = record.fields.iter().any(|it| it.name == "deadline_ms");
        let bases = if has_deadline { ", Deadline" } else { "" };
        let (class, fields) = (pascal_case(&record.name), concat(&record.fields, attribute));
        let text = format!(
            "class {class}(Record{bases}):\n    \"\"\"{}\"\"\"\n\n{fields}\n\n",
            record.doc
        );
        let text = text.replace("gpudibs_lease_", "Lease.");
        text.replace("gpudibs_", "gpudibs.")
    })
}

fn attribute(field: &Field) -> String {
    let (is_list, is_optional) = (field.count.is_some(), field.is_optional());
    let number = |c_type: &str| {
        let reader = if is_optional { "known" } else { "number" };
        (reader, format!("c_{}", c_type.trim_end_matches("_t")))
    };
    let (item, (reader, argument)) = match &field.kind {
        Kind::Text => ("str".into(), ("text", String::new())),
        Kind::Number(c_type) if c_type == "bool" => ("bool".into(), number(c_type)),
        Kind::Number(c_type) if c_type == "double" => ("float".into(), number(c_type)),
        Kind::Number(c_type) => ("int".into(), number(c_type)),
        Kind::Time | Kind::Duration => ("int".into(), number("int64_t")),
        Kind::Record(name) => (pascal_case(name), ("record", pascal_case(name))),
        // Python shows the word beside it.
        Kind::Enum(_) => return format!("    _{}_number: int = number(c_int32)\n", field.name),
    };
    let typed_reader = match (is_list, is_optional) {
        (true, _) => format!("tuple[{item}, ...] = {reader}s"),
        (false, true) => format!("{item} | None = {reader}"),
        (false, false) => format!("{item} = {reader}"),
    };
    let name = field.spelled_enum().unwrap_or(&field.name);
    let doc = field.doc_with("None");
    format!("    {name}: {typed_reader}({argument})  # {doc}\n")
}

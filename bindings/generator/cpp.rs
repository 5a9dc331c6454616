//! The setters of `gpudibs::Request`, and the enums and values of `gpudibs/records.hpp`.

use super::model::{Api, Field, Key, Kind};
use super::{concat, pascal_case};

pub fn setters(keys: &[Key]) -> String {
    concat(keys, |key| {
        let (parameters, value) = match key.kind.as_str() {
            "FLAG" => ("bool on = true", "on"),
            "GPUS" => ("Value count_or_all", "count_or_all"),
            "COUNT" => ("Value count", "count"),
            "SIZE" => ("Value size", "size"),
            "RANK" => ("std::int32_t rank", "rank"),
            "CPUS" => ("double count", "decimal(count)"),
            "DURATION" => ("Duration time", "time.ms()"),
            "RESOURCE" => ("const std::string &kind, int count", "pair(kind, count)"),
            _ => ("std::string_view text", "text"),
        };
        let (name, constant) = (key.identifier(), key.c_macro());
        format!("    Request &{name}({parameters}) {{ return set({constant}, {value}); }}\n")
    })
}

pub fn records(api: &Api) -> String {
    let enums = concat(&api.enums, |family| {
        let (name, doc, prefix) = (&family.name, &family.doc, &family.prefix);
        let constants = concat(&family.constants, |constant| {
            let name = &constant.name;
            format!("    {} = GPUDIBS_{prefix}{name},\n", pascal_case(name))
        });
        let class = pascal_case(name);
        format!("\n/// {doc}\nenum class {class} : gpudibs_{name} {{\n{constants}}};\n")
    });
    let records = api.records.iter().filter(|record| !record.is_collection());
    let records = concat(records, |record| {
        let (name, doc) = (&record.name, record.doc.replace("gpudibs_", "gpudibs::"));
        let (class, members) = (pascal_case(name), concat(&record.fields, member));
        format!(
            "\n/// {doc}\nstruct {class} : detail::CopyOf<gpudibs_{name}> {{\n    \
             using CopyOf::CopyOf;\n{members}}};\n"
        )
    });
    enums + &records + "\n"
}

fn member(field: &Field) -> String {
    let (name, source) = (field.name.trim_end_matches("_ms"), &field.name);
    let item = match &field.kind {
        Kind::Text => "std::string".into(),
        Kind::Number(c_type) if c_type.ends_with("_t") => format!("std::{c_type}"),
        Kind::Number(c_type) => c_type.clone(),
        Kind::Time => "std::chrono::system_clock::time_point".into(),
        Kind::Duration => "std::chrono::milliseconds".into(),
        Kind::Enum(name) | Kind::Record(name) => pascal_case(name),
    };
    let mut value = format!("c->{source}");
    if let Kind::Time = field.kind {
        value = format!("std::chrono::seconds({value})");
    }
    let optional = format!("std::optional<{item}> {name}");
    let member = match (&field.count, &field.kind) {
        (Some(count), _) => {
            format!("std::vector<{item}> {name} = detail::list<{item}>({value}, c->{count})")
        }
        _ if !field.is_optional() => format!("{item} {name}{{{value}}}"),
        (_, Kind::Text | Kind::Record(_)) => format!("{optional} = detail::maybe<{item}>({value})"),
        (_, Kind::Time) => format!("{optional} = detail::known_time(c->{source})"),
        _ => format!("{optional}{{detail::known({value})}}"),
    };
    format!("    {member};\n")
}

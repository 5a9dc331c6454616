//! Java's records, enums and exceptions.

use super::model::{Api, Constant, Enum, Field, Kind, Record};
use super::{camel_case, concat, jni, pascal_case};

const NOTICE: &str = "/* Generated from src/ffi by bindings/generator. */";

/// The name and text of each file.
pub fn files(api: &Api) -> Vec<(String, String)> {
    let (c, methods) = jni::shim(api);
    let operations = format!("abstract class Operations {{\n{methods}}}\n");
    let mut files = vec![
        ("jvm/operations.h".into(), format!("{NOTICE}\n{c}")),
        source_file("Operations", "The functions of gpudibs.h.", &operations),
        exceptions(api),
    ];
    let records = api.records.iter().filter(|it| it.name != "key_info");
    files.extend(api.enums.iter().map(enumeration));
    let classes = records.filter(|record| !record.is_collection());
    files.extend(classes.map(|record| class(api, record)));
    files
}

fn source_file(class: &str, doc: &str, code: &str) -> (String, String) {
    let head = "package org.gpudibs;\n\nimport java.time.*;\nimport java.util.*;";
    let text = format!("{NOTICE}\n{head}\n\n{}\n{code}", javadoc(doc));
    (format!("jvm/org/gpudibs/{class}.java"), text)
}

fn javadoc(doc: &str) -> String {
    let doc = doc
        .replace("gpudibs_printable", "{@link GpuDibs#printable}")
        .replace("gpudibs_lease_requeue", "{@link Lease#requeue}")
        .replace(", in Unix seconds", "")
        .replace(", as a word", "");
    let doc = concat(doc.split('`').enumerate(), |(at, text)| match at % 2 {
        0 => text.into(),
        _ => format!("{{@code {text}}}"),
    });
    format!("/** {doc} */")
}

fn enumeration(family: &Enum) -> (String, String) {
    let constants = concat(&family.constants, |Constant { name, doc }| {
        format!("  {}\n  {name},\n", javadoc(doc))
    });
    let class = pascal_case(&family.name);
    let doc = format!("{} Later versions may add constants.", family.doc);
    let code = format!("public enum {class} {{\n{constants}}}\n");
    source_file(&class, &doc, &code)
}

fn exceptions(api: &Api) -> (String, String) {
    let (mut cases, mut classes) = (String::new(), String::new());
    // The first two, OK and PENDING, are not failures.
    for (number, status) in api.statuses.iter().enumerate().skip(2) {
        let (class, doc) = (pascal_case(&status.name), javadoc(&status.doc));
        cases += &format!("      case {number}: return new {class}(message);\n");
        classes += &format!(
            "\n  {doc}\n  public static final class {class} extends GpuDibsException {{
    {class}(String message) {{ super(message); }}\n  }}\n"
        );
    }
    let doc = "A failure, with one subclass for each kind. The message says what to do next.";
    let code = format!(
        "@SuppressWarnings(\"serial\")\npublic class GpuDibsException extends RuntimeException {{
  GpuDibsException(String message) {{ super(message); }}\n
  static GpuDibsException of(int status, String message) {{\n    switch (status) {{
{cases}      default: return new GpuDibsException(message);\n    }}\n  }}\n{classes}}}\n"
    );
    source_file("GpuDibsException", doc, &code)
}

fn class(api: &Api, record: &Record) -> (String, String) {
    let class = pascal_case(&record.name);
    let accessors = concat(&record.fields, |field| accessor(api, record, field));
    let code = format!(
        "public final class {class} extends Value {{
  {class}(Fields fields) {{ super(fields); }}\n{accessors}}}\n"
    );
    source_file(&class, &record.doc, &code)
}

fn accessor(api: &Api, record: &Record, field: &Field) -> String {
    // The type, the method of `Fields` that reads it, and what else that method takes.
    let plain = |java_type: &str, reader| (java_type.to_owned(), reader, String::new());
    let (item, reader, argument) = match (&field.kind, field.spelled_enum()) {
        (Kind::Enum(_), _) => return String::new(),
        (_, Some(stem)) => {
            let class = enum_class(api, record, stem);
            (class.clone(), "Constant", format!(", {class}.class"))
        }
        (Kind::Record(name), _) => {
            let class = pascal_case(name);
            (class.clone(), "Record", format!(", {class}::new"))
        }
        (Kind::Text, _) => plain("String", "Text"),
        (Kind::Time, _) => plain("Instant", "Instant"),
        (Kind::Duration, _) => plain("Duration", "Duration"),
        (Kind::Number(c_type), _) => match c_type.as_str() {
            "bool" => plain("boolean", "Boolean"),
            "double" => plain("double", "Double"),
            // Java's pids are long.
            _ if c_type.ends_with("64_t") || field.name == "pid" => plain("long", "Long"),
            _ if field.count.is_some() => plain("Integer", "Int"),
            _ => plain("int", "Int"),
        },
    };
    let (result, shape) = match item.as_str() {
        _ if field.count.is_some() => (format!("List<{item}>"), "list"),
        _ if !field.is_optional() => (item, "get"),
        "int" | "long" => (format!("Optional{reader}"), "optional"),
        _ => (format!("Optional<{item}>"), "optional"),
    };
    let (name, doc) = (&field.name, javadoc(&field.doc_with("empty")));
    let method = camel_case(field.spelled_enum().unwrap_or(name.trim_end_matches("_ms")));
    let body = format!("return fields.{shape}{reader}(\"{name}\"{argument});");
    format!("\n  {doc}\n  public {result} {method}() {{ {body} }}\n")
}

/// The enum of the number beside a word. A word that stands alone is matched by its name.
fn enum_class(api: &Api, record: &Record, stem: &str) -> String {
    let number = record.fields.iter().find(|field| field.name == stem);
    if let Some(Kind::Enum(name)) = number.map(|field| &field.kind) {
        return pascal_case(name);
    }
    let family = api.enums.iter().find(|it| it.name.ends_with(stem));
    pascal_case(&family.expect(stem).name)
}

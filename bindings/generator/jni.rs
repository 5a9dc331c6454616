//! The JNI shim: C that writes each record for `Fields.java`, and a native method for each function
//! that can fail. The helpers are in `bindings/jvm/src/main/c`.

use super::model::{Api, Function, Kind, Record};
use super::{camel_case, concat};

/// The C, and the Java declarations of its methods.
pub fn shim(api: &Api) -> (String, String) {
    let records = api.records.iter().filter(|it| it.name != "key_info");
    let (c, java): (String, String) = api.functions.iter().filter_map(method).unzip();
    (concat(records, writer) + &c, java)
}

fn writer(record: &Record) -> String {
    let lines = concat(&record.fields, |field| {
        let write = match &field.kind {
            // An enum travels as its word alone.
            Kind::Enum(_) => return String::new(),
            Kind::Text => "text".into(),
            Kind::Number(c_type) if c_type == "double" => "real".into(),
            Kind::Record(name) => format!("write_{name}"),
            _ => "number".to_owned(),
        };
        match &field.count {
            Some(count) => format!("    LIST({}, {count}, {write});\n", field.name),
            None => format!("    FIELD({}, {write});\n", field.name),
        }
    });
    let name = &record.name;
    format!(
        "\nstatic void write_{name}(FILE *out, const char *name, const gpudibs_{name} *record) {{
    if (!record) return;\n    begin(out, name);\n{lines}    end(out);\n}}\n"
    )
}

/// None for a function that Java cannot call directly, such as `gpudibs_request_set`.
fn method(function: &Function) -> Option<(String, String)> {
    let (mut parameters, mut body, mut arguments) = (Vec::new(), String::new(), String::new());
    let mut output = ("boolean", "status == GPUDIBS_OK".to_owned(), String::new());
    for (c_type, name) in &function.parameters {
        if name == "out" || c_type == "size_t *" {
            let c_type = c_type.strip_suffix('*')?.trim();
            output = result(c_type);
            body += &format!("    {c_type} out = 0;\n");
            arguments += "&out, ";
        } else if c_type == "size_t" {
            arguments += "c.int_count, ";
        } else {
            let (java_type, convert) = argument(c_type)?;
            parameters.push((java_type, name));
            body += &format!("    {c_type} c_{name} = {convert}(&c, {name});\n");
            arguments += &format!("c_{name}, ");
        }
    }
    let jni = |java_type: &str| format!("j{}", java_type.replace("[]", "Array"));
    let in_c = concat(&parameters, |(it, name)| format!(", {} {name}", jni(it)));
    let in_java = concat(&parameters, |(it, name)| format!(", {it} {name}"));
    let (java_type, result, free) = output;
    let (name, method, jni_type) = (&function.name, camel_case(&function.name), jni(java_type));
    let c = format!(
        "\nMETHOD(Operations, {jni_type}, {method}{in_c}) {{\n    BEGIN;\n{body}    \
gpudibs_status status = c.thrown ? GPUDIBS_OK : gpudibs_{name}({arguments}&c.err);
    {jni_type} result = check(&c, status) ? {result} : 0;\n    {free}\n    return result;\n}}\n"
    );
    let java = format!("  static native {java_type} {method}({});\n", &in_java[2..]);
    Some((c, java))
}

/// A parameter's Java type, and the helper that converts it.
fn argument(c_type: &str) -> Option<(&'static str, &'static str)> {
    Some(match c_type.replace("struct gpudibs_", "").as_str() {
        "const pool *" | "const lease *" => ("long", "handle_argument"),
        "const request *" => ("byte[]", "request_argument"),
        "const options *" => ("byte[]", "options_argument"),
        "const char *" => ("byte[]", "text_argument"),
        "const int32_t *" => ("int[]", "ints_argument"),
        "int64_t" | "uint64_t" | "uint32_t" => ("long", "number_argument"),
        _ => return None,
    })
}

/// For an output `out`: its Java type, the C that converts it, and the C that frees it.
fn result(c_type: &str) -> (&'static str, String, String) {
    let free = |name: &str| format!("gpudibs_{name}_free(out);").replace("_status", "_info");
    let name = c_type.trim_start_matches("struct gpudibs_");
    match name.trim_end_matches(" *") {
        "int" | "size_t" => ("int", "(jint)out".into(), String::new()),
        "int64_t" | "pool" | "lease" => ("long", "(jlong)out".into(), String::new()),
        "char" => ("byte[]", "text_result(&c, out)".into(), free("string")),
        name => ("byte[]", format!("FIELDS(write_{name}, out)"), free(name)),
    }
}

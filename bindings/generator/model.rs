//! What the bindings are made from: the request keys, and the header's records and constants.

pub const KEY_TABLE: &str = "src/request/keys.rs";

pub struct Key {
    pub name: String,
    /// The constant that the table gives for its value, such as `SIZE`.
    pub kind: String,
}

impl Key {
    pub fn identifier(&self) -> String {
        self.name.replace('-', "_")
    }

    pub fn c_macro(&self) -> String {
        format!("GPUDIBS_KEY_{}", self.identifier().to_uppercase())
    }
}

/// Reads each `key("name", KIND, ...)` as text, because a build script cannot link to its crate.
pub fn keys() -> Vec<Key> {
    let source = std::fs::read_to_string(KEY_TABLE).expect(KEY_TABLE);
    let table = source.split_once("pub const KEYS").expect(KEY_TABLE).1;
    let key = |call: &str| {
        let mut arguments = call.split(',').map(|text| text.trim().replace('"', ""));
        let (name, kind) = (arguments.next()?, arguments.next()?);
        Some(Key { name, kind })
    };
    table.split("key(").skip(1).filter_map(key).collect()
}

/// Names here have no `gpudibs_` or `GPUDIBS_` in front.
#[derive(Default)]
pub struct Api {
    pub statuses: Vec<Constant>,
    pub enums: Vec<Enum>,
    pub records: Vec<Record>,
    pub functions: Vec<Function>,
}

/// A function whose last parameter is `err`.
pub struct Function {
    pub name: String,
    /// The C type and the name of each other parameter.
    pub parameters: Vec<(String, String)>,
}

pub struct Constant {
    pub name: String,
    pub doc: String,
}

/// A typedef whose comment ends in ": one of the GPUDIBS_`prefix` values."
pub struct Enum {
    pub name: String,
    pub doc: String,
    pub prefix: String,
    /// Without the prefix, in the order of their numbers.
    pub constants: Vec<Constant>,
}

pub struct Record {
    pub name: String,
    pub doc: String,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: String,
    pub doc: String,
    pub kind: Kind,
    /// For a list, the `size_t` member that follows it.
    pub count: Option<String>,
}

pub enum Kind {
    Text,
    /// With its C type, which may also be `bool` or `double`.
    Number(String),
    /// An `int64_t` whose comment says "in Unix seconds".
    Time,
    /// An `int64_t` whose name ends in `_ms`.
    Duration,
    Enum(String),
    Record(String),
}

impl Api {
    pub fn parse(header: &str) -> Self {
        let (mut api, mut comment) = (Self::default(), Vec::new());
        for line in header.lines() {
            match line.trim().strip_prefix("* ") {
                Some(text) => comment.push(text),
                None if line.trim() == "/**" => comment.clear(),
                None => _ = api.add(line, comment.join(" ")),
            }
        }
        let functions = header.split("\ngpudibs_status gpudibs_");
        api.functions = functions.skip(1).filter_map(Function::parse).collect();
        api
    }

    /// Ignores a line that the bindings have no use for.
    fn add(&mut self, line: &str, doc: String) -> Option<()> {
        if let Some(rest) = line.strip_prefix("typedef struct gpudibs_") {
            let (name, fields) = (rest.strip_suffix(" {")?.into(), Vec::new());
            self.records.push(Record { name, doc, fields });
        } else if let Some(rest) = line.strip_prefix("typedef int32_t gpudibs_") {
            let (doc, prefix) = doc.split_once(": one of the GPUDIBS_")?;
            self.enums.push(Enum {
                name: rest.strip_suffix(';')?.into(),
                doc: format!("{doc}."),
                prefix: prefix.strip_suffix(" values.")?.into(),
                constants: Vec::new(),
            });
        } else if let Some(rest) = line.strip_prefix("#define GPUDIBS_") {
            let (name, number) = rest.split_once(' ')?;
            if name.starts_with("VERSION") {
                return None;
            }
            // The statuses come before any other family, and have no prefix.
            let (family, name) = if self.enums.is_empty() {
                (&mut self.statuses, name)
            } else {
                let mut enums = self.enums.iter_mut();
                let found = enums.find(|it| name.starts_with(&it.prefix))?;
                (&mut found.constants, &name[found.prefix.len()..])
            };
            assert_eq!(number.parse::<usize>().ok()?, family.len(), "{line}");
            let name = name.into();
            family.push(Constant { name, doc });
        } else if line.starts_with("    ") && !line.ends_with(");") {
            let member = line.trim().strip_suffix(';')?;
            self.records.last_mut()?.add(member, doc)?;
        }
        Some(())
    }
}

impl Function {
    fn parse(text: &str) -> Option<Self> {
        let (name, parameters) = text.split_once(");")?.0.split_once('(')?;
        let others = parameters.strip_suffix("**err")?.rsplit_once(',')?.0;
        let parameter = |text: &str| {
            let (c_type, name) = text.split_at(text.rfind([' ', '*'])? + 1);
            Some((c_type.trim().into(), name.into()))
        };
        let parameters = others.split(',').filter_map(parameter).collect();
        let name = name.into();
        Some(Self { name, parameters })
    }
}

impl Record {
    fn add(&mut self, member: &str, doc: String) -> Option<()> {
        let (c_type, name) = member.rsplit_once([' ', '*'])?;
        let c_type = c_type.replace("const", "").replace('*', "");
        let kind = match c_type.trim().split_once("gpudibs_") {
            Some(("struct ", record)) => Kind::Record(record.into()),
            Some((_, name)) => Kind::Enum(name.into()),
            None if c_type == "size_t" => {
                self.fields.last_mut()?.count = Some(name.into());
                return Some(());
            }
            None if c_type.trim() == "char" => Kind::Text,
            None if name.ends_with("_ms") => Kind::Duration,
            None if doc.contains("in Unix seconds") => Kind::Time,
            None => Kind::Number(c_type.trim().into()),
        };
        self.fields.push(Field {
            name: name.into(),
            doc,
            kind,
            count: None,
        });
        Some(())
    }

    /// C++ and Java show these as their own lists and maps.
    pub fn is_collection(&self) -> bool {
        self.name.ends_with("_list") || self.name == "env_var"
    }
}

impl Field {
    /// The bindings promise what the header promises to C.
    pub fn is_optional(&self) -> bool {
        let is_absent = |word: &str| matches!(word.trim_end_matches([',', '.']), "NULL" | "-1");
        self.doc.split(' ').any(is_absent)
    }

    /// Its comment, with a language's own word for an absent value.
    pub fn doc_with(&self, absent: &str) -> String {
        let doc = self.doc.replace(" -1", " NULL");
        doc.replace("NULL", absent)
    }

    /// For the text that spells an enum, such as `state_name`, what it spells: `state`.
    pub fn spelled_enum(&self) -> Option<&str> {
        let stem = self.name.strip_suffix("_name");
        stem.filter(|_| self.doc.contains("as a word"))
    }
}

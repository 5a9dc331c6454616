//! How Spark was launched. A script is told nothing, so this reads what the JVM itself read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::properties;
use crate::failure::{Context, Failure, Result};
use crate::spark::note::WebUi;
use crate::ui::output::warn;

const WORKER_CLASS: &str = "org.apache.spark.deploy.worker.Worker";
const DEFAULT_WEB_UI_PORT: &str = "8081";

pub struct Launch {
    /// The JVM's command line.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub directory: PathBuf,
}

pub type Conf = BTreeMap<String, String>;

impl Launch {
    /// The script has inherited the JVM's environment.
    pub fn of(jvm: u32) -> Self {
        let jvm = procfs::process::Process::new(jvm as i32).ok();
        let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        Self {
            words: jvm
                .as_ref()
                .and_then(|it| it.cmdline().ok())
                .unwrap_or_default(),
            env: variables.collect(),
            directory: jvm.and_then(|it| it.cwd().ok()).unwrap_or_default(),
        }
    }

    pub fn is_worker(&self) -> bool {
        self.words.iter().any(|word| word == WORKER_CLASS)
    }

    /// The properties file, overridden by `-D` options and then by spark-submit's own.
    pub fn conf(&self) -> Result<Conf> {
        let mut conf = Conf::from_iter(self.properties_file()?);
        let defined = self.words.iter().filter_map(|it| it.strip_prefix("-D"));
        let submitted = self.values(&["--conf", "-c"]);
        let pairs = defined.chain(submitted).filter_map(|it| it.split_once('='));
        let master = self.values(&["--master"]).map(|url| ("spark.master", url));
        conf.extend(pairs.chain(master).map(|(k, v)| (k.into(), v.into())));
        Ok(conf)
    }

    pub fn web_ui(&self, conf: &Conf) -> Result<WebUi> {
        let host = self.setting(
            &["--host", "-h", "--ip", "-i"],
            &["SPARK_LOCAL_HOSTNAME", "SPARK_LOCAL_IP"],
        );
        let host = match host {
            Some(host) => host.to_owned(),
            None => fs::read_to_string("/proc/sys/kernel/hostname").cannot("read the host name")?,
        };
        let port = conf.get("spark.worker.ui.port").map(String::as_str);
        let port = port.or(self.setting(&["--webui-port"], &["SPARK_WORKER_WEBUI_PORT"]));
        let port = port.unwrap_or(DEFAULT_WEB_UI_PORT);
        let not_a_port = |_| Failure::usage(format!("the Worker's web UI port is {port:?}"));
        Ok(WebUi {
            host: host.trim().to_owned(),
            port: port.trim().parse().map_err(not_a_port)?,
        })
    }

    /// What stays the same when a Worker restarts. The discovery plugin gives the same name.
    pub fn worker_name(&self, web_ui: &WebUi) -> String {
        let home = Path::new(self.env.get("SPARK_HOME").map_or("", String::as_str));
        let work = self.setting(&["--work-dir", "-d"], &["SPARK_WORKER_DIR"]);
        let work = self
            .directory
            .join(work.map_or(home.join("work"), Into::into));
        let work: PathBuf = work.components().collect();
        format!("spark-worker:{}:{}", work.display(), web_ui.port)
    }

    fn properties_file(&self) -> Result<Vec<(String, String)>> {
        let named = self
            .values(&["--properties-file"])
            .last()
            .map(PathBuf::from);
        let dir = |name| self.env.get(name).map(PathBuf::from);
        let conf_dir = dir("SPARK_CONF_DIR").or(dir("SPARK_HOME").map(|home| home.join("conf")));
        let Some(path) = named.or(conf_dir.map(|dir| dir.join("spark-defaults.conf"))) else {
            return Ok(Vec::new());
        };
        match fs::read(self.directory.join(&path)) {
            Ok(content) => {
                if let Some(loss) = properties::lost_to_byte_order_mark(&content) {
                    let path = gpudibs::printable(&path.to_string_lossy()).into_owned();
                    warn(&[format!(
                        "{path} starts with a byte-order mark, so Spark ignores {loss}; save it as \
                         UTF-8 without one"
                    )]);
                }
                Ok(properties::parse(&String::from_utf8_lossy(&content)))
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            Err(cause) => Err(cause).cannot(&format!("read {}", path.display())),
        }
    }

    /// The last of `options` on the command line, else the first of `variables` that is set.
    fn setting<'a>(&'a self, options: &'a [&str], variables: &[&str]) -> Option<&'a str> {
        let variable = variables.iter().find_map(|name| self.env.get(*name));
        self.values(options).last().or(variable.map(String::as_str))
    }

    fn values<'a>(&'a self, options: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let words = self.words.iter().enumerate();
        words.filter_map(|(at, word)| match word.split_once('=') {
            Some((option, value)) => options.contains(&option).then_some(value),
            None if options.contains(&word.as_str()) => self.words.get(at + 1).map(String::as_str),
            None => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(line: &str, env: &[(&str, &str)]) -> Launch {
        Launch {
            words: line.split(' ').map(Into::into).collect(),
            env: env.iter().map(|&(k, v)| (k.into(), v.into())).collect(),
            directory: "/nowhere".into(),
        }
    }

    fn identity(launch: &Launch) -> (String, String) {
        let web_ui = launch.web_ui(&launch.conf().unwrap()).unwrap();
        (web_ui.label(), launch.worker_name(&web_ui))
    }

    #[test]
    fn submit_options_override_system_properties_which_override_the_file() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("spark-defaults.conf");
        fs::write(file, "a file\nb file\nc file\n").unwrap();
        let env = [("SPARK_CONF_DIR", dir.path().to_str().unwrap())];
        let line = "java -Db=jvm -Dc=jvm Submit --conf c=x=y --master=local";
        let conf = launch(line, &env).conf().unwrap();
        let values: Vec<_> = conf.values().collect();
        assert_eq!(values, ["file", "jvm", "x=y", "local"]);
    }

    #[test]
    fn a_worker_is_named_for_its_work_directory_and_port() {
        let env = [("SPARK_HOME", "/nowhere/spark"), ("SPARK_LOCAL_IP", "ip")];
        for (line, label, name) in [
            ("java", "ip:8081", "/nowhere/spark/work:8081"),
            ("java -h a -d ./w/ --webui-port 9", "a:9", "/nowhere/w:9"),
            (
                "java -Dspark.worker.ui.port=7 --webui-port 9 --work-dir /w",
                "ip:7",
                "/w:7",
            ),
        ] {
            let expected = (
                format!("spark worker {label}"),
                format!("spark-worker:{name}"),
            );
            assert_eq!(identity(&launch(line, &env)), expected);
        }
    }
}

//! Real ClickHouse servers on loopback, each with its own config and folder.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command},
    thread::sleep,
    time::{Duration, Instant},
};

pub const SERVER: &str = "/usr/sbin/clickhouse-server";
/// The name of the cluster that has every shard.
pub const CLUSTER: &str = "all-shards";
/// Beside `default`, who has no password.
pub const USER: &str = "shipper";
/// Every row of a hex dump holds one whole repeat.
pub const PASSWORD: &str = "hunter2hunter2hunter2";

/// Killed when dropped.
pub struct Shard {
    pub port: u16,
    pub folder: PathBuf,
    pub process: Option<Child>,
}

/// Shards that are not started yet. `more` is added to the config of each.
pub fn shards<const COUNT: usize>(folder: &Path, more: &str) -> [Shard; COUNT] {
    let native_ports = [(); COUNT].map(|()| free_port());
    let replicas = native_ports.map(|port| {
        format!("<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>")
    });
    let replicas = replicas.concat();
    let user = |name: &str, password: &str| {
        format!(
            "<{name}><password>{password}</password><networks><ip>127.0.0.1</ip></networks>\
             <profile>default</profile><quota>default</quota></{name}>"
        )
    };
    let users = user("default", "") + &user(USER, PASSWORD);
    std::array::from_fn(|number| {
        let (folder, port) = (folder.join(format!("shard{number}")), free_port());
        let (path, native_port) = (folder.display(), native_ports[number]);
        let config = format!(
            "<yandex>
                <logger><level>warning</level><console>1</console></logger>
                <listen_host>127.0.0.1</listen_host>
                <http_port>{port}</http_port>
                <tcp_port>{native_port}</tcp_port>
                <path>{path}/</path>
                <mark_cache_size>268435456</mark_cache_size>
                <remote_servers><{CLUSTER}>{replicas}</{CLUSTER}></remote_servers>
                <users_config>{path}/config.xml</users_config>
                <users>{users}</users>
                <profiles><default/></profiles>
                <quotas><default/></quotas>
                {more}
            </yandex>"
        );
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("config.xml"), config).unwrap();
        Shard {
            port,
            folder,
            process: None,
        }
    })
}

/// Below those that the kernel hands out, so that it stays free while its server is down.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(12_000..32_000));
    (ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())).unwrap()
}

pub fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder().proxy(None);
    config.http_status_as_error(false).build().into()
}

impl Shard {
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn start(&mut self) {
        self.start_as(&[SERVER, "--config-file=config.xml"]);
    }

    /// Returns once it answers. It ends with the calling thread, however that ends.
    pub fn start_as(&mut self, command: &[&str]) {
        let path = self.folder.join("log");
        let log = File::create(&path).unwrap();
        let mut server = Command::new("setpriv");
        server.arg("--pdeathsig=KILL").args(command);
        server.stdout(log.try_clone().unwrap()).stderr(log);
        let url = self.url();
        let server = (self.process).insert(server.current_dir(&self.folder).spawn().unwrap());
        let deadline = Instant::now() + Duration::from_mins(2);
        while agent().post(&url).send("SELECT 1").is_err() {
            let is_starting = server.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(is_starting, "{}", fs::read_to_string(&path).unwrap());
            sleep(Duration::from_millis(100));
        }
    }

    pub fn kill(&mut self) {
        if let Some(mut server) = self.process.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    /// The answer to a statement that must succeed.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        self.post(statement, &[])
    }

    #[track_caller]
    pub fn post(&self, statement: &str, rows: &[u8]) -> String {
        let request = agent().post(self.url()).query("query", statement);
        let request = request.query("insert_distributed_sync", "1");
        let mut response = request.send(rows).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{statement}: {text}");
        text.trim().into()
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        self.kill();
    }
}

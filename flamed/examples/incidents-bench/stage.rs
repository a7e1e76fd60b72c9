//! The services of the benchmark's host. They run in the working directory.

use std::{fs, os::unix::process::CommandExt, path::PathBuf, process::Command, thread};

use anyhow::{Context, Result};

use crate::{
    builds::{self, Release, output},
    load::{Load, Server, by_socket, wait_until},
};

pub const CORES: f64 = 0.2;
/// PostgreSQL does not run as root.
const NOBODY: u32 = 65_534;
const GET: &str = "GET /page HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n";
const QUERY: &str = "select count(*) from orders where customer = 7;\n";

pub struct Stage {
    pub shop: Load,
    pub pricer: Load,
    pub ledger: Load,
    pub orders: Load,
    pub redis: Load,
    pub nginx: Load,
    pub queries: Load,
    _postgres: Server,
}

impl Stage {
    /// `programs` are the first releases of pricer, ledger and orders.
    pub fn new(programs: [&str; 3]) -> Result<Self> {
        let stage = Self {
            _postgres: start_postgres()?,
            shop: Load::new(),
            pricer: Load::new(),
            ledger: Load::new(),
            orders: Load::new(),
            redis: Load::new(),
            nginx: Load::new(),
            queries: Load::new(),
        };
        stage.start_shop(Release::First)?;
        for (load, path) in [&stage.pricer, &stage.ledger, &stage.orders]
            .into_iter()
            .zip(programs)
        {
            start_program(load, path)?;
        }
        stage.start_redis(false)?;
        stage.start_nginx(false)?;
        stage.queries.restart(|| {
            let mut psql = Server::start(psql().args(["--tuples-only", "--no-align"]))?;
            Ok((psql.by_lines(QUERY), psql))
        })?;
        stage.redis.set_rate(150.0);
        stage.nginx.set_rate(300.0);
        stage.queries.set_rate(100.0);
        stage.aim()?;
        Ok(stage)
    }

    /// Gives [`CORES`] to each service that is to get a slower call.
    pub fn aim(&self) -> Result<()> {
        thread::scope(|scope| {
            let loads = [&self.shop, &self.pricer, &self.ledger, &self.orders];
            let aiming = loads.map(|load| scope.spawn(|| load.aim_at(CORES)));
            aiming
                .into_iter()
                .try_for_each(|it| it.join().expect("it does not panic"))
        })
    }

    pub fn start_shop(&self, release: Release) -> Result<()> {
        self.shop.restart(|| {
            builds::write_shop(release)?;
            let _ = fs::remove_file("shop.sock");
            let python =
                Server::start(Command::new("/usr/bin/python3").args(["shop.py", "shop.sock"]))?;
            Ok((by_socket("shop.sock", || GET.into()), python))
        })
    }

    /// They take the loads of pricer and ledger. A rebuilt one inlines nothing.
    pub fn start_java_and_node(&self, release: Release) -> Result<()> {
        builds::write_java_and_node(release)?;
        let programs = [
            (&self.pricer, "java", "-XX:-Inline", "Billing"),
            (&self.ledger, "node", "--no-turbo-inlining", "cart.js"),
        ];
        programs
            .into_iter()
            .try_for_each(|(load, runtime, option, program)| {
                let options = Some(option).filter(|_| release == Release::Rebuilt);
                load.restart(|| {
                    let mut server =
                        Server::start(Command::new(runtime).args(options).arg(program))?;
                    Ok((server.by_lines("\n"), server))
                })
            })
    }

    /// With `lists_keys`, every tenth client also runs `KEYS`.
    pub fn start_redis(&self, lists_keys: bool) -> Result<()> {
        self.redis.restart(|| {
            let mut redis = Command::new("redis-server");
            redis.args(["--port", "0", "--unixsocket", "redis.sock", "--save", ""]);
            let server = Server::start(&mut redis)?;
            let fill =
                "EVAL \"for n = 1, 20000 do redis.call('SET', 'key:' .. n, n) end\" 0\r\nQUIT\r\n";
            let mut fill = by_socket("redis.sock", || fill.into());
            wait_until("Redis", || fill().is_ok())?;
            let request = move || {
                let command =
                    |_| format!("INCR key:{0}\r\nGET key:{0}\r\n", fastrand::u32(1..20_000));
                let keys = if lists_keys && fastrand::u8(..10) == 0 {
                    "KEYS *:x*\r\n"
                } else {
                    ""
                };
                String::from_iter((0..100).map(command)) + keys + "QUIT\r\n"
            };
            Ok((by_socket("redis.sock", request), server))
        })
    }

    pub fn start_nginx(&self, compresses: bool) -> Result<()> {
        self.nginx.restart(|| {
            let gzip = if compresses { "gzip on" } else { "gzip off" };
            fs::write(
                "nginx.conf",
                include_str!("programs/nginx.conf").replace("gzip off", gzip),
            )?;
            fs::write(
                "page",
                String::from_iter((0..2500).map(|it| format!("<p>{}", it * it))),
            )?;
            let mut nginx = Command::new("/usr/sbin/nginx");
            nginx.args(["-p", ".", "-c", "nginx.conf", "-e", "stderr"]);
            Ok((
                by_socket("nginx.sock", || GET.into()),
                Server::start(&mut nginx)?,
            ))
        })
    }

    pub fn drop_index(&self) -> Result<()> {
        output(psql().args(["--command", "drop index by_customer"])).map(drop)
    }

    pub fn scale_traffic(&self, factor: f64) {
        for load in [
            &self.shop,
            &self.orders,
            &self.redis,
            &self.nginx,
            &self.queries,
        ] {
            load.scale(factor);
        }
    }

    pub fn check(&self) -> Result<()> {
        let Self {
            shop,
            pricer,
            ledger,
            orders,
            redis,
            nginx,
            queries,
            ..
        } = self;
        [shop, pricer, ledger, orders, redis, nginx, queries]
            .into_iter()
            .try_for_each(Load::check)
    }
}

pub fn start_program(load: &Load, path: &str) -> Result<()> {
    load.restart(|| {
        let mut server = Server::start(&mut Command::new(path))?;
        Ok((server.by_lines("\n"), server))
    })
}

pub fn start_job() -> Result<Server> {
    fs::write("job.sh", include_str!("programs/job.sh"))?;
    Server::start(Command::new("bash").arg("job.sh"))
}

fn postgres_program(name: &str) -> Result<Command> {
    let mut versions =
        fs::read_dir("/usr/lib/postgresql").context("PostgreSQL is not installed")?;
    let folder = versions
        .next()
        .context("PostgreSQL is not installed")??
        .path();
    let mut command = Command::new(folder.join("bin").join(name));
    command.uid(NOBODY).gid(NOBODY);
    Ok(command)
}

fn postgres_folder() -> PathBuf {
    std::path::absolute("postgres").expect("the working directory exists")
}

fn psql() -> Command {
    let mut psql = Command::new("psql");
    psql.args([
        "--no-psqlrc",
        "--username=bench",
        "--dbname=postgres",
        "--host",
    ])
    .arg(postgres_folder());
    psql
}

fn start_postgres() -> Result<Server> {
    let folder = postgres_folder();
    fs::create_dir(&folder)?;
    std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY))?;
    output(
        postgres_program("initdb")?
            .args(["--no-sync", "--username=bench"])
            .arg(&folder),
    )?;
    let mut postgres = postgres_program("postgres")?;
    postgres.arg("-D").arg(&folder).arg("-k").arg(&folder);
    let server = Server::start(postgres.arg("--listen_addresses="))?;
    let tables = "create table orders as select n as id, n % 300 as customer from generate_series(1, 30000) n; \
                  create index by_customer on orders (customer)";
    wait_until("PostgreSQL", || {
        output(psql().args(["--command", tables])).is_ok()
    })?;
    // Otherwise autovacuum would change the plan in the middle of the run.
    output(psql().args(["--command", "vacuum analyze"]))?;
    Ok(server)
}

//! The incidents, one after the other.

use std::{
    ops::Range,
    process::Command,
    thread::sleep,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use flame_analysis::verdict::{Kind, Verdict};
use serde::{Deserialize, Serialize};

use crate::{
    builds::{LEDGER, ORDERS, PRICER, Release},
    load::Server,
    stage::{Stage, start_job, start_program},
};

const WINDOW_SECONDS: u64 = 10;
const SIDE_SECONDS: u64 = 60;
/// A restarted service is past its start by then.
const SETTLING: Duration = Duration::from_secs(5);

const SHOP: &str = "python3 shop.py";
const BILLING: &str = "java Billing";
const CART: &str = "node cart.js";
const JOB: &str = "bash job.sh";
/// The services that are judged. The others make the load, or sample it.
pub const SERVICES: [&str; 10] = [
    SHOP,
    BILLING,
    CART,
    "pricer",
    "ledger",
    "orders",
    "redis-server",
    "nginx",
    "postgres",
    JOB,
];

/// Two minutes, in seconds since 1970, and what was done between them.
#[derive(Serialize, Deserialize)]
pub struct Scene {
    pub title: &'static str,
    pub sides: [Range<u64>; 2],
    pub incidents: Vec<Incident>,
}

#[derive(Serialize, Deserialize)]
pub struct Incident {
    pub title: &'static str,
    pub service: &'static str,
    pub blame: Blame,
}

/// What is to be blamed.
#[derive(Serialize, Deserialize)]
pub enum Blame {
    /// This call, whose doubling adds 40% to a service of 0.2 cores.
    Call(String),
    /// This function, or one that it calls.
    Below(&'static str),
    /// The children of the service.
    Children,
}

impl Incident {
    pub fn is_told_by(&self, verdict: &Verdict) -> bool {
        let culprit = (verdict.culprit.as_ref()).filter(|_| verdict.kind == Kind::Regression);
        verdict.service.as_deref() == Some(self.service)
            && match &self.blame {
                Blame::Call(function) => culprit.is_some_and(|it| it.function == *function),
                Blame::Below(caller) => culprit
                    .is_some_and(|it| it.path.iter().chain([&it.function]).any(|it| it == caller)),
                Blame::Children => verdict.kind == Kind::New && !verdict.children.is_empty(),
            }
    }
}

pub fn play() -> Result<Vec<Scene>> {
    let build = |release| {
        anyhow::Ok([
            PRICER.build(release)?,
            LEDGER.build(release)?,
            ORDERS.build(release)?,
        ])
    };
    let (first, rebuilt, slower) = (
        build(Release::First)?,
        build(Release::Rebuilt)?,
        build(Release::Slower)?,
    );
    let stage = Stage::new(first.each_ref().map(|(path, _)| &**path))?;
    let compiled = [&stage.pricer, &stage.ledger, &stage.orders];
    let minute = || minute_with(&stage, || Ok(()));
    let mut scenes = Vec::new();
    let mut scene = |title, before: &Range<u64>, after, incidents| {
        let sides = [before.clone(), after];
        scenes.push(Scene {
            title,
            sides,
            incidents,
        });
    };
    let incident = |title, service, blame| Incident {
        title,
        service,
        blame,
    };
    let call_in = |program: usize| Blame::Call(slower[program].1.clone());

    let (earlier, usual) = (minute()?, minute()?);
    scene("No change", &earlier, usual.clone(), vec![]);

    let troubled = minute_with(&stage, || {
        stage.start_shop(Release::First)?;
        stage.start_redis(false)?;
        let _burst = Server::start(Command::new("sha256sum").arg("/dev/zero"))?;
        stage.pricer.scale(2.5);
        sleep(Duration::from_secs(WINDOW_SECONDS));
        stage.pricer.scale(0.4);
        Ok(())
    })?;
    scene("Restarts and bursts", &usual, troubled, vec![]);

    stage.scale_traffic(2.0);
    scene("Twice the traffic", &usual, minute()?, vec![]);
    stage.scale_traffic(0.5);

    for (load, (path, _)) in compiled.iter().zip(&rebuilt) {
        start_program(load, path)?;
    }
    // The machine's speed drifts, and the incidents are measured against this minute.
    stage.aim()?;
    let usual_now = minute()?;
    scene("Harmless rebuilds", &usual, usual_now.clone(), vec![]);

    stage.start_shop(Release::Slower)?;
    start_program(&stage.orders, &slower[2].0)?;
    stage.start_redis(true)?;
    let job = start_job()?;
    let incidents = vec![
        incident(
            "Python",
            SHOP,
            Blame::Call("apply_discounts (shop.py)".into()),
        ),
        incident("Go", "orders", call_in(2)),
        incident(
            "Redis gets KEYS",
            "redis-server",
            Blame::Below("keysCommand"),
        ),
        incident("A script starts children", JOB, Blame::Children),
    ];
    scene("Four incidents", &usual_now, minute()?, incidents);
    drop(job);
    stage.start_shop(Release::First)?;
    start_program(&stage.orders, &rebuilt[2].0)?;
    stage.start_redis(false)?;

    start_program(&stage.pricer, &slower[0].0)?;
    start_program(&stage.ledger, &slower[1].0)?;
    stage.drop_index()?;
    stage.start_nginx(true)?;
    let incidents = vec![
        incident("Stripped C", "pricer", call_in(0)),
        incident("Stripped Rust", "ledger", call_in(1)),
        incident(
            "PostgreSQL loses an index",
            "postgres",
            Blame::Below("ExecScan"),
        ),
        incident("nginx starts to compress", "nginx", Blame::Below("deflate")),
    ];
    scene("Four more", &usual_now, minute()?, incidents);
    stage.start_nginx(false)?;

    stage.start_java_and_node(Release::First)?;
    stage.aim()?;
    let with_both = minute()?;
    stage.start_java_and_node(Release::Slower)?;
    let incidents = vec![
        incident(
            "Java",
            BILLING,
            Blame::Call("Billing.applyTax (Billing.java)".into()),
        ),
        incident("Node", CART, Blame::Call("applyTax (cart.js)".into())),
    ];
    scene("Java and Node", &with_both, minute()?, incidents);
    stage.start_java_and_node(Release::Rebuilt)?;
    scene(
        "Compiled anew, without inlining",
        &with_both,
        minute()?,
        vec![],
    );
    Ok(scenes)
}

/// Waits through a minute of whole windows, a third into which it does `meanwhile`.
fn minute_with(stage: &Stage, meanwhile: impl FnOnce() -> Result<()>) -> Result<Range<u64>> {
    let since_1970 = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let sleep_until = |second| sleep(Duration::from_secs(second).saturating_sub(since_1970()));
    let start = (since_1970() + SETTLING)
        .as_secs()
        .next_multiple_of(WINDOW_SECONDS);
    sleep_until(start + SIDE_SECONDS / 3);
    meanwhile()?;
    sleep_until(start + SIDE_SECONDS);
    stage.check()?;
    Ok(start..start + SIDE_SECONDS)
}

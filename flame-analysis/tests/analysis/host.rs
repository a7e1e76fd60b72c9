//! A made-up host, sampled at 19 Hz in windows of ten seconds.

use std::time::Duration;

use fastrand::Rng;
use flame_analysis::diff::Comparison;
use flame_profile::{Frame, FrameKind, Profile, Slice, StackId, View, label};

const HZ: f64 = 19.0;
const WINDOW: Duration = Duration::from_secs(10);

/// A stack and its mean cores. In a frame, `_[k]` or a file in brackets gives the kind, and `@N` a
/// fingerprint. Only the last part of a file's path stays in the name.
#[derive(Clone)]
pub struct Load {
    pub labels: Vec<(&'static str, String)>,
    pub stack: String,
    pub cores: f64,
}

#[derive(Clone, Default)]
pub struct Host(pub Vec<Load>);

pub fn poisson(random: &mut Rng, mean: f64) -> usize {
    let mut arrival = || -(1.0 - random.f64()).ln();
    let times = std::iter::successors(Some(arrival()), |at| Some(at + arrival()));
    times.take_while(|&at| at < mean).count()
}

impl Host {
    /// Adds lines of a stack and its cores.
    pub fn with(mut self, service: &str, lines: &str) -> Self {
        let comm = service.split(' ').next().unwrap();
        for line in lines.lines().map(str::trim).filter(|it| !it.is_empty()) {
            let (stack, cores) = line.rsplit_once(' ').unwrap();
            let labels = [
                (label::SERVICE, service),
                (label::COMM, comm),
                (label::BUILD, "1"),
                (label::STARTED, "1000"),
            ];
            self.0.push(Load {
                labels: labels.map(|(key, value)| (key, value.into())).into(),
                stack: stack.into(),
                cores: cores.parse().unwrap(),
            });
        }
        self
    }

    fn each(mut self, service: &str, mut change: impl FnMut(&mut Load)) -> Self {
        let loads = self.0.iter_mut().filter(|it| it.labels[0].1 == service);
        loads.for_each(&mut change);
        self
    }

    /// Multiplies the stacks that hold `text`.
    pub fn scaled(self, service: &str, text: &str, factor: f64) -> Self {
        self.each(service, |it| {
            it.cores *= if it.stack.contains(text) { factor } else { 1.0 }
        })
    }

    pub fn renamed(self, service: &str, from: &str, to: &str) -> Self {
        self.each(service, |it| it.stack = it.stack.replace(from, to))
    }

    pub fn labelled(self, service: &str, key: &'static str, value: Option<&str>) -> Self {
        self.each(service, |it| {
            it.labels.retain(|label| label.0 != key);
            it.labels.extend(value.map(|value| (key, value.into())));
        })
    }

    pub fn restarted(self, service: &str) -> Self {
        self.labelled(service, label::STARTED, Some("2000"))
    }

    pub fn rebuilt(self, service: &str) -> Self {
        self.restarted(service)
            .labelled(service, label::BUILD, Some("2"))
    }

    /// A window without the luck of sampling.
    pub fn exactly(&self) -> Profile {
        let mut profile = Profile::cpu();
        profile.duration = Some(WINDOW);
        for load in self.0.iter().filter(|it| it.cores > 0.0) {
            let labels =
                profile.intern_labels(load.labels.iter().map(|(key, value)| (*key, &**value)));
            let stack = load.stack_in(&mut profile);
            profile.add(labels, stack, &[1.0, load.cores * WINDOW.as_nanos() as f64]);
        }
        profile
    }

    fn add_window(&self, random: &mut Rng, profile: &mut Profile) -> Slice {
        let mut rows = Vec::new();
        for load in &self.0 {
            let samples = poisson(random, load.cores * HZ * WINDOW.as_secs_f64()) as f64;
            if samples > 0.0 {
                let labels = load.labels.iter().map(|(key, value)| (*key, &**value));
                let labels = profile.intern_labels(labels);
                let stack = load.stack_in(profile);
                let row = profile.add_to_row(labels, stack, &[samples, samples * 1e9 / HZ]);
                rows.push((row as u32, (samples / HZ) as f32));
            }
        }
        Slice {
            rows,
            sampled: WINDOW,
            period: Duration::from_secs_f64(1.0 / HZ),
            ..Slice::default()
        }
    }
}

impl Load {
    fn stack_in(&self, profile: &mut Profile) -> StackId {
        let value = |key| {
            self.labels
                .iter()
                .find(|it| it.0 == key)
                .map_or("", |it| &it.1)
        };
        let root = Frame::new(profile.intern_name(value(label::COMM)), FrameKind::Marker);
        let frames = self.stack.split(';').map(|text| {
            let (text, fingerprint) = text.split_once('@').unwrap_or((text, "0"));
            let (name, kind) = match text.strip_suffix("_[k]") {
                Some(name) => (name, FrameKind::Kernel),
                None if text.starts_with("[waits ") => (text, FrameKind::Marker),
                None if text.ends_with(')') => (text, FrameKind::Interpreted),
                None => (text, FrameKind::Native),
            };
            let mut frame = Frame::new(profile.intern_name(name), kind);
            if let Some((function, path)) = name.trim_end_matches(')').split_once(" (") {
                let file = path.rsplit('/').next().unwrap();
                frame.function = profile.intern_name(&format!("{function} ({file})"));
                frame.file = profile.intern_name(path);
            }
            if kind == FrameKind::Native {
                let (module, build) = (value(label::COMM), value(label::BUILD));
                frame.module = profile.intern_name(module);
                frame.build = profile.intern_name(&format!("{module}{build}"));
                frame.fingerprint = fingerprint.parse().unwrap();
            }
            frame
        });
        let frames = Vec::from_iter([root].into_iter().chain(frames));
        frames.into_iter().fold(StackId::EMPTY, |callers, frame| {
            let frame = profile.intern_frame(frame);
            profile.push(callers, frame)
        })
    }
}

/// Each host for so many windows, one after the other.
pub fn history(random: &mut Rng, phases: &[(&Host, usize)]) -> (Profile, Vec<Slice>) {
    let mut profile = Profile::cpu();
    let windows = phases
        .iter()
        .flat_map(|&(host, count)| std::iter::repeat_n(host, count));
    let slices = Vec::from_iter(windows.map(|host| host.add_window(random, &mut profile)));
    profile.duration = Some(WINDOW * slices.len() as u32);
    (profile, slices)
}

pub fn compare_phases(random: &mut Rng, sides: [&[(&Host, usize)]; 2]) -> Comparison {
    let [before, after] = sides.map(|phases| history(random, phases));
    Comparison::with_slices(&before.0, &after.0, [before.1, after.1], &View::default()).unwrap()
}

pub const SHOP: &str = "python3 shop.py";

/// A Python service of 0.2 cores, a native one, a stripped one and two small neighbours.
pub fn usual() -> Host {
    let mut shop = String::new();
    for (call, cores) in [
        ("order (shop.py);apply_discounts (shop.py)", 0.06),
        (
            "order (shop.py);apply_discounts (shop.py);price (shop.py)",
            0.02,
        ),
        ("order (shop.py);render (shop.py)", 0.04),
        ("order (shop.py);load_cart (shop.py)", 0.03),
        ("parse_request (server.py)", 0.02),
        ("order (shop.py);send (socket.py);tcp_sendmsg_[k]", 0.02),
    ] {
        let call = format!("main;serve_forever (server.py);handle_one_request (server.py);{call}");
        // The interpreter's functions, of falling weight.
        let whole: f64 = (1..=25).map(|rank| 1.0 / f64::from(rank)).sum();
        for rank in 1..=25 {
            let leaf = if call.ends_with("_[k]") { "_[k]" } else { "" };
            shop += &format!(
                "{call};Py{rank}{leaf} {}\n",
                cores / f64::from(rank) / whole
            );
        }
    }
    shop += "main;serve_forever (server.py);select (selectors.py);do_poll_[k] 0.01";
    let api = "main;serve;parse 0.04
        main;serve;parse;skip_space 0.03
        main;serve;route;main.func1 0.03
        main;serve;route;main.func2 0.01
        main;serve;price;tax 0.05
        main;serve;price;malloc 0.02
        main;serve;reply;malloc 0.01
        main;serve;reply;write_[k] 0.02";
    let stripped = "[app+0x100]@1;[app+0x200]@2 0.08
        [app+0x100]@1;[app+0x300]@3 0.04
        [app+0x100]@1;[app+0x300]@3;[app+0x400]@4 0.05
        [app+0x100]@1;Export;[app+0x500]@5 0.03";
    Host::default()
        .with(SHOP, &shop)
        .with("api", api)
        .with("app", stripped)
        .with(
            "redis-server",
            "main;get 0.02\nmain;set 0.01\nmain;write_[k] 0.02",
        )
        .with("sshd", "main;crypt 0.002")
}

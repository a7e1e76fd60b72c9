//! A program that samples itself, on the real kernel.

use std::collections::BTreeSet;
use std::ffi::{CString, c_int, c_void};
use std::fs::Permissions;
use std::hint::black_box;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use flame_sampler::inside::{Recording, Sample, SelfSampler};
use flame_sampler::{Error, Event, Trigger};
use flame_testkit::live;
use rustix::time::{ClockId, clock_gettime};
use tempfile::TempDir;

const PAGE_BYTES: usize = 4096;

fn cpu_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap()
}

#[inline(never)]
fn spin(milliseconds: u64) {
    let end = cpu_time() + Duration::from_millis(milliseconds);
    while cpu_time() < end {
        (0..5000).for_each(|round| _ = black_box(round));
    }
}

macro_rules! spinners {
    ($($name:ident)*) => {$(
        #[inline(never)]
        fn $name(milliseconds: u64) {
            spin(milliseconds);
            black_box(stringify!($name));
        }
    )*};
}
spinners!(heavy light unsampled);

/// Each page is new, so each write faults once.
#[inline(never)]
fn touch_pages(count: usize) {
    let mut memory = memmap2::MmapMut::map_anon(count * PAGE_BYTES).unwrap();
    // It fails only on a kernel without huge pages.
    let _ = memory.advise(memmap2::Advice::NoHugePage);
    for page in memory.chunks_mut(PAGE_BYTES) {
        black_box(page)[0] = 1;
    }
}

fn record(sampler: &mut SelfSampler, work: impl FnOnce()) -> Recording {
    sampler.start().unwrap();
    work();
    sampler.stop()
}

fn under<'a>(recording: &'a Recording, function: &str) -> Vec<&'a Sample> {
    let is_in_it = |address: &u64| {
        let name = recording.resolve(*address).and_then(|it| it.function);
        name.is_some_and(|name| name.rsplit("::").next() == Some(function))
    };
    let samples = recording.samples().iter();
    Vec::from_iter(samples.filter(|sample| sample.call_chain.iter().any(is_in_it)))
}

fn folded(recording: &Recording) -> String {
    let mut bytes = Vec::new();
    recording.write_folded(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn weight(folded: &str, part: &str) -> usize {
    let lines = folded.lines().filter(|line| line.contains(part));
    (lines.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())).sum()
}

fn own_thread() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

#[test]
fn samples_have_their_time_thread_and_whole_chain_in_the_right_shares() {
    let Some(_live) = live(&[]) else { return };
    let mut sampler = SelfSampler::on_cpu_clock(499).unwrap();
    let mut moments = vec![Instant::now()];
    let recording = record(&mut sampler, || {
        heavy(600);
        moments.push(Instant::now());
        light(200);
    });
    moments.push(Instant::now());

    let [heavy, light] = ["heavy", "light"].map(|name| under(&recording, name));
    let counts = (heavy.len(), light.len(), recording.lost_samples());
    assert!((240..360).contains(&counts.0), "{counts:?}");
    assert!((70..130).contains(&counts.1), "{counts:?}");
    assert!(recording.samples().is_sorted_by_key(|sample| sample.time));
    for (samples, between) in [&heavy, &light].into_iter().zip(moments.windows(2)) {
        for sample in samples {
            assert!((between[0]..between[1]).contains(&sample.time));
            assert_eq!((sample.thread, sample.period), (own_thread(), 2_004_008));
            assert_eq!(sample.instruction_pointer, sample.call_chain[0]);
            assert!(sample.is_whole, "{sample:?}");
        }
    }
    let folded = folded(&recording);
    assert_eq!(weight(&folded, ""), recording.samples().len());
    assert_eq!(weight(&folded, ";inside::heavy;"), heavy.len());
    assert!(weight(&folded, "[truncated]") <= 3, "{folded}");
}

#[test]
fn a_loop_with_the_period_of_the_clock_is_seen_in_all_its_parts() {
    #[inline(never)]
    fn until(end: Duration) {
        while cpu_time() < end {}
    }
    #[inline(never)]
    fn first_half(end: Duration) {
        until(end);
        black_box(1);
    }
    let Some(_live) = live(&[]) else { return };
    let recording = record(&mut SelfSampler::on_cpu_clock(1000).unwrap(), || {
        let start = cpu_time();
        for round in 0..1500 {
            first_half(start + Duration::from_micros(1000 * round + 500));
            until(start + Duration::from_micros(1000 * round + 1000));
        }
    });

    let first = under(&recording, "first_half").len();
    assert!((550..950).contains(&first), "{first} of {recording:?}");
}

#[test]
fn it_starts_again_and_again_and_samples_nothing_in_between() {
    let Some(_live) = live(&[]) else { return };
    let mut sampler = SelfSampler::on_cpu_clock(999).unwrap();
    let never_started = sampler.stop();
    assert!(never_started.samples().is_empty());
    assert_eq!(folded(&never_started), "");
    for round in 0..6 {
        unsampled(10);
        let recording = record(&mut sampler, || [heavy, light][round % 2](30));
        let counts = ["heavy", "light", "unsampled"].map(|it| under(&recording, it).len());
        assert!(counts[round % 2] >= 15, "{counts:?}");
        assert_eq!(counts[1 - round % 2] + counts[2], 0);
    }
}

#[test]
fn threads_old_and_new_are_sampled_but_not_child_processes_or_the_reader() {
    let Some(_live) = live(&["sh"]) else { return };
    let worker = |name: &str| {
        let (go, wait) = mpsc::channel();
        let work = move || wait.recv().map(|()| (heavy(100), own_thread()).1).unwrap();
        (
            go,
            thread::Builder::new()
                .name(name.into())
                .spawn(work)
                .unwrap(),
        )
    };
    let before = worker("before");
    let mut sampler = SelfSampler::on_cpu_clock(999).unwrap();
    let stopped = worker("stopped");
    sampler.start().unwrap();
    let workers = [before, stopped, worker("running")];
    let ids = workers.map(|(go, thread)| go.send(()).map(|()| thread.join().unwrap()).unwrap());
    let script = "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done";
    let mut child = Command::new("sh").args(["-c", script]).spawn().unwrap();
    child.wait().unwrap();
    let recording = sampler.stop();

    let folded = folded(&recording);
    for (name, id) in ["before", "stopped", "running"].into_iter().zip(ids) {
        let samples = under(&recording, "heavy").into_iter();
        let own = samples.filter(|it| it.thread == id && it.thread_name() == name);
        assert!((70..130).contains(&own.count()), "{name}\n{folded}");
        assert!(folded.lines().any(|it| it.starts_with(&format!("{name};"))));
    }
    assert!(recording.samples().iter().all(|it| it.thread != child.id()));
    assert!(!folded.contains("flame-collect"), "{folded}");
}

#[test]
fn an_address_resolves_to_its_module_function_and_offset() {
    let Some(_live) = live(&[]) else { return };
    let recording = SelfSampler::on_cpu_clock(99).unwrap().stop();
    let program = std::env::current_exe().unwrap();

    let own = recording.resolve(spin as *const () as u64 + 3).unwrap();
    assert_eq!(Path::new(&own.module), program.file_name().unwrap());
    assert_eq!(
        (own.function.as_deref(), own.offset),
        (Some("inside::spin"), 3)
    );
    let in_libc = recording.resolve(libc::qsort as *const () as u64 + 1);
    assert_eq!(in_libc.unwrap().to_string(), "libc.so.6!qsort+0x1");
    assert_eq!(recording.resolve(&raw const program as u64), None);
}

#[test]
fn a_library_without_frame_pointers_is_walked_and_named_even_once_it_is_gone() {
    extern "C" fn call_back() {
        heavy(150);
    }
    let Some(_live) = live(&["cc"]) else { return };
    let folder = tempfile::tempdir().unwrap();
    let libraries = ["first", "second"].map(|name| {
        let source = format!("int {name}(void (*work)(void)) {{ work(); return 1; }}");
        fs::write(folder.path().join("plugin.c"), source).unwrap();
        let library = folder.path().join(format!("{name}.so"));
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-fomit-frame-pointer", "-shared", "plugin.c", "-o"]);
        assert!(
            cc.arg(&library)
                .current_dir(&folder)
                .status()
                .unwrap()
                .success()
        );
        [library.to_str().unwrap(), name].map(|it| CString::new(it).unwrap())
    });
    let recording = record(&mut SelfSampler::on_cpu_clock(499).unwrap(), || {
        for [path, name] in &libraries {
            // SAFETY: the library was just built, with a function of this name and type.
            unsafe {
                type Plugin = extern "C" fn(extern "C" fn()) -> c_int;
                let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
                let function = libc::dlsym(library, name.as_ptr());
                std::mem::transmute::<*mut c_void, Plugin>(function)(call_back);
                libc::dlclose(library);
            }
        }
    });
    folder.close().unwrap();

    let folded = folded(&recording);
    for name in [";first;", ";second;"] {
        assert!((50..100).contains(&weight(&folded, name)), "{folded}");
    }
    assert!(weight(&folded, "[truncated]") <= 3, "{folded}");
}

#[test]
fn page_faults_are_sampled_by_period() {
    let Some(_live) = live(&[]) else { return };
    let mut sampler = SelfSampler::on_event(Trigger::new(Event::PageFaults, 50), 99).unwrap();
    let recording = record(&mut sampler, || touch_pages(10_000));
    assert_eq!(recording.lost_samples(), 0);
    assert!(recording.samples().iter().all(|it| it.period == 50));
    // Each CPU has two counters that keep a remainder, and each change of turns can move a sample.
    let faults = weight(&folded(&recording), "inside::touch_pages");
    let slack = 50 * (2 * thread::available_parallelism().unwrap().get() + 2);
    assert!((10_000 - slack..=10_250).contains(&faults), "{faults}");
}

#[test]
fn page_faults_are_sampled_at_a_rate() {
    let Some(_live) = live(&[]) else { return };
    let mut sampler = SelfSampler::on_event(Trigger::new(Event::PageFaults, 0), 999).unwrap();
    let recording = record(&mut sampler, || (0..50).for_each(|_| touch_pages(2000)));
    let periods = BTreeSet::from_iter(recording.samples().iter().map(|it| it.period));
    assert!(periods.len() > 1 && recording.samples().len() < 20_000);
    let faults = weight(&folded(&recording), "inside::touch_pages");
    assert!(
        (80_000..120_000).contains(&faults),
        "{faults} {recording:?}"
    );
}

#[test]
fn the_samples_of_threads_too_brief_for_a_tick_count_as_lost() {
    let Some(_live) = live(&[]) else { return };
    let mut sampler = SelfSampler::on_cpu_clock(100).unwrap();
    let ticks = flame_testkit::Ticks::watch(100);
    let mut spent = Duration::ZERO;
    let recording = record(&mut sampler, || {
        let before = cpu_time();
        for _ in 0..1500 {
            spent += thread::spawn(move || (spin(1), cpu_time()).1)
                .join()
                .unwrap();
        }
        spent += cpu_time() - before;
    });

    let accounted = recording.samples().len() as u64 + recording.lost_samples();
    assert!(recording.lost_samples() > accounted / 4, "{recording:?}");
    ticks.assert_near(accounted, spent.as_secs_f64(), 10.0);
}

#[test]
fn every_sample_is_kept_or_counted_as_lost() {
    let Some(_live) = live(&[]) else { return };
    let faults = || {
        let stat = fs::read_to_string("/proc/thread-self/stat").unwrap();
        let minor = stat.rsplit(')').next().unwrap().split_whitespace().nth(7);
        minor.unwrap().parse::<u64>().unwrap()
    };
    let mut sampler = SelfSampler::on_event(Trigger::new(Event::PageFaults, 1), 99).unwrap();
    let before = faults();
    let recording = record(&mut sampler, || touch_pages(30_000));
    let most = faults() - before + 500;

    assert!(recording.lost_samples() > 0, "{recording:?}");
    let accounted = recording.samples().len() as u64 + recording.lost_samples();
    assert!((30_000..=most).contains(&accounted), "{recording:?}");
    let mut svg = Vec::new();
    recording.write_svg(&mut svg).unwrap();
    let notice = format!("{} more were lost", recording.lost_samples());
    assert!(String::from_utf8(svg).unwrap().contains(&notice));
    let next = record(&mut sampler, || touch_pages(10));
    assert_eq!(
        (next.lost_samples(), under(&next, "touch_pages").len() >= 10),
        (0, true)
    );
}

#[test]
fn dropping_a_running_sampler_gives_its_descriptors_back() {
    let Some(_live) = live(&[]) else { return };
    let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    let before = descriptors();
    let mut sampler = SelfSampler::on_cpu_clock(999).unwrap();
    sampler.start().unwrap();
    spin(10);
    assert!(descriptors() > before);
    drop(sampler);
    assert_eq!(descriptors(), before);
}

#[test]
fn a_rate_or_a_period_out_of_range_is_refused() {
    assert!(matches!(SelfSampler::on_cpu_clock(0), Err(Error::Rate(0))));
    let too_short = SelfSampler::on_event(Trigger::new(Event::Cycles, 1), 99);
    assert!(matches!(too_short, Err(Error::Period(Event::Cycles))));
}

/// Runs the example with `launcher`, in a folder that any user can use.
fn run_example(launcher: &[&str]) -> (Output, TempDir) {
    let test = std::env::current_exe().unwrap();
    let example = test
        .ancestors()
        .nth(2)
        .unwrap()
        .join("examples/sample-self");
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    fs::copy(example, folder.path().join("sample-self"))
        .expect("`cargo test` or `cargo build --examples` has built the example");
    let mut command = Command::new("env");
    command.args(launcher).arg("./sample-self");
    (command.current_dir(&folder).output().unwrap(), folder)
}

/// Returns the folded stacks.
fn check_example(output: &Output, folder: &TempDir) -> String {
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(" sample-self!"), "{printed}");
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("primes.svg").contains("count_primes"));
    let folded = read("primes.folded");
    let whole = folded
        .lines()
        .filter(|it| it.starts_with("sample-self;_start;"));
    let in_work = weight(
        &Vec::from_iter(whole).join("\n"),
        "sample_self::count_primes",
    );
    assert!(
        in_work > 0 && in_work * 10 >= weight(&folded, "") * 9,
        "{folded}"
    );
    folded
}

#[test]
fn the_example_prints_samples_and_writes_both_files() {
    let Some(_live) = live(&[]) else { return };
    let (output, folder) = run_example(&[]);
    check_example(&output, &folder);
}

#[test]
fn an_ordinary_user_gets_whole_stacks_or_the_sysctl_that_forbids_them() {
    let Some(_live) = live(&["setpriv"]) else {
        return;
    };
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    let level: i32 = level.trim().parse().unwrap();
    let nobody = [
        "setpriv",
        "--reuid=65534",
        "--regid=65534",
        "--clear-groups",
    ];
    let (output, folder) = run_example(&nobody);
    // Only some kernels, such as Debian's, give levels above 2 a meaning.
    if level > 2 && !output.status.success() {
        let advice = String::from_utf8_lossy(&output.stderr);
        assert!(advice.contains("perf_event_paranoid=2"), "{advice}");
    } else {
        let folded = check_example(&output, &folder);
        assert!(level < 2 || !folded.contains("_[k]"), "{folded}");
    }
}

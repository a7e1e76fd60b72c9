//! The labels that say which service a sample belongs to, who started it, and when.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use flame_profile::{Profile, label};
use flame_sampler::{Backend, Options, Sampler, Target};

use crate::lab::{Lab, wait_until};

const PYTHON: &str = "/usr/bin/python3";
const SPIN_PY: &str = "import time\nwhile time.process_time() < 0.1: pass\n";
const SPIN_JS: &str = "for (const end = Date.now() + 150; Date.now() < end; );";
const SPIN_PL: &str = "1 while (times)[0] < 0.1;";

fn start(target: Target, backend: Backend) -> Sampler {
    let mut options = Options::new(target, 999);
    options.backend = backend;
    Sampler::start(options).unwrap()
}

pub fn sample(lab: &Lab, backend: Backend, words: &[&str]) -> Profile {
    let (sampler, mut command) = (start(Target::Spawned, backend), lab.command(words[0]));
    command.args(&words[1..]).env("PATH", "/usr/bin:/bin");
    assert!(sampler.spawn(command).unwrap().wait().unwrap().success());
    sampler.stop().unwrap().profile
}

fn watch(pid: u32, backend: Backend) -> Profile {
    let sampler = start(Target::Process(pid), backend);
    wait_until("it is sampled", || sampler.samples_taken() > 200);
    sampler.stop().unwrap().profile
}

/// Those of `key` in the rows of `service`; `""` where it is absent.
pub fn values<'a>(profile: &'a Profile, service: &str, key: &str) -> BTreeSet<&'a str> {
    let rows = profile.rows().map(|row| row.labels);
    let rows = rows.filter(|it| profile.label(*it, label::SERVICE) == Some(service));
    rows.map(|it| profile.label(it, key).unwrap_or(""))
        .collect()
}

fn services(profile: &Profile) -> BTreeSet<&str> {
    let service = |labels| profile.label(labels, label::SERVICE).unwrap();
    profile.rows().map(|row| service(row.labels)).collect()
}

#[track_caller]
fn assert_only(profile: &Profile, service: &str, key: &str, value: &str) {
    let found = Vec::from_iter(values(profile, service, key));
    assert_eq!(
        found,
        [value],
        "{key} of {service}, among {:?}",
        services(profile)
    );
}

fn write(lab: &Lab, name: &str, text: &str) {
    let path = lab.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn interpreters_are_named_by_their_scripts_and_by_no_other_argument() {
    let Some(lab) = Lab::open(&[PYTHON, "node", "perl", "bash"]) else {
        return;
    };
    for name in ["shop.py", "tool.py", "billing/releases/17/main.py"] {
        write(&lab, name, SPIN_PY);
    }
    write(
        &lab,
        "a-script-with-a-long-name",
        &format!("#!{PYTHON} -u\n{SPIN_PY}"),
    );
    write(
        &lab,
        "found.py",
        &format!("#!/usr/bin/env python3\n{SPIN_PY}"),
    );
    write(
        &lab,
        "titled.pl",
        &format!("#!/usr/bin/perl\n$0 = 'a title of some length SECRET'; {SPIN_PL}"),
    );
    write(&lab, "cart.js", SPIN_JS);
    write(&lab, "SECRET.js", "");
    let script = format!(
        "python3 -X SECRET -W ignore:SECRET shop.py SECRET; python3 -m tool SECRET
         python3 -c '{SPIN_PY}# SECRET' SECRET.js; python3 billing/releases/17/main.py
         ./a-script-with-a-long-name SECRET; ./found.py SECRET; ./titled.pl SECRET
         node --require ./SECRET.js cart SECRET; node -e '{SPIN_JS}' SECRET.js
         perl -e '{SPIN_PL}' SECRET.js; true"
    );
    for backend in [Backend::Ebpf, Backend::PerfEvents] {
        let profile = sample(&lab, backend, &["bash", "-ec", &script]);

        let found = services(&profile);
        println!("{found:?}");
        let expected = "python3 shop.py,python3 tool,python3,python3 billing/main.py,\
            python3 a-script-with-a-long-name,python3 found.py,perl titled.pl,node cart.js,node,perl";
        assert!(
            expected.split(',').all(|it| found.contains(it)),
            "{found:?}"
        );
        assert!(!format!("{profile:?}").contains("SECRET"));
    }
}

#[test]
fn a_java_program_is_its_jar_or_main_class() {
    let Some(lab) = Lab::open(&["java", "javac", "jar"]) else {
        return;
    };
    let class = "package acme; public class Main { public static void main(String[] all) \
        throws Exception { Thread.sleep(100); } }";
    write(&lab, "Main.java", class);
    lab.run(&["javac", "-d", ".", "Main.java"]);
    lab.run(&["jar", "cfe", "orders-1.4.2.jar", "acme.Main", "acme"]);
    let script =
        "java -Dpassword=SECRET -jar orders-1.4.2.jar SECRET; java -cp SECRET:. acme.Main SECRET";

    let profile = sample(&lab, Backend::Ebpf, &["sh", "-ec", script]);

    let found = services(&profile);
    assert!(
        found.contains("java orders.jar") && found.contains("java acme.Main"),
        "{found:?}"
    );
    assert!(!format!("{profile:?}").contains("SECRET"));
}

#[test]
fn a_new_script_is_a_new_build() {
    let Some(lab) = Lab::open(&[PYTHON]) else {
        return;
    };
    let [first, again, next] = ["", "", "# changed"].map(|end| {
        write(&lab, "shop.py", &format!("{SPIN_PY}{end}"));
        let profile = sample(&lab, Backend::Ebpf, &[PYTHON, "shop.py"]);
        let build = values(&profile, "python3 shop.py", label::BUILD).pop_last();
        build.unwrap().to_owned()
    });
    assert!(first.len() == 12 && first == again && first != next);
}

#[test]
fn brief_children_count_towards_the_script_that_starts_them() {
    let Some(lab) = Lab::open(&["bash", "xargs", "timeout"]) else {
        return;
    };
    lab.build("master", &[]);
    fs::copy(lab.path("master"), lab.path("ends-before-it-is-read")).unwrap();
    // It runs a command as a compiler's driver does, and is no wrapper that we know.
    fs::copy("/usr/bin/timeout", lab.path("driver")).unwrap();
    let job = "#!/bin/bash\necho 0.05 | xargs timeout 60 ./driver 60 sh -c './master $0; true'
        for _ in {1..200}; do ./ends-before-it-is-read; done";
    write(&lab, "job.sh", job);
    write(&lab, "scheduler.sh", "./job.sh; true");
    for backend in [Backend::Ebpf, Backend::PerfEvents] {
        let profile = sample(&lab, backend, &["sh", "scheduler.sh"]);

        for service in ["master", "ends-before-it-is-read"] {
            assert_only(&profile, service, label::STARTER, "bash job.sh");
            assert_only(&profile, service, label::BRIEF, "true");
            assert_only(&profile, service, label::STARTED, "");
        }
        assert!(!services(&profile).contains("titled"));
    }
}

#[test]
fn workers_share_a_name_and_a_start_whether_or_not_the_sampler_saw_it() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("master", &[]);
    std::os::unix::fs::symlink("master", lab.path("shop")).unwrap();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let mut options = Options::new(Target::Spawned, 99);
    options.keep_order = true;
    let (sampler, mut command) = (Sampler::start(options).unwrap(), lab.command("./shop"));
    command.arg("60");
    let before = now();
    let master = crate::lab::Running(sampler.spawn(command).unwrap());
    let after = now();
    std::thread::sleep(Duration::from_millis(4000));
    let young = sampler.drain().unwrap().profile;
    std::thread::sleep(Duration::from_millis(1100));
    sampler.drain().unwrap();
    std::thread::sleep(Duration::from_millis(500));
    let grown = sampler.stop().unwrap().profile;

    assert!(values(&young, "shop", label::BRIEF).contains("true"));
    let started = values(&grown, "shop", label::STARTED).pop_first().unwrap();
    assert!((before - 1..=after).contains(&started.parse().unwrap()));
    let build = values(&grown, "shop", label::BUILD).pop_first().unwrap();
    let later = [Backend::Ebpf, Backend::PerfEvents].map(|it| watch(master.0.id(), it));
    for profile in later.iter().chain([&grown]) {
        assert_eq!(Vec::from_iter(services(profile)), ["shop"]);
        assert_eq!(values(profile, "shop", label::PID).len(), 2);
        assert_only(profile, "shop", label::BRIEF, "");
        assert_only(profile, "shop", label::STARTED, started);
        assert_only(profile, "shop", label::BUILD, build);
    }
}

#[test]
fn a_users_process_names_no_starter_of_another_user() {
    let Some(lab) = Lab::open(&["setpriv"]) else {
        return;
    };
    lab.build("master", &[]);
    fs::set_permissions(lab.path(""), fs::Permissions::from_mode(0o755)).unwrap();
    write(&lab, "mine.sh", "./master 0.05; true");
    write(
        &lab,
        "roots.sh",
        "setpriv --reuid=54321 --regid=54321 --clear-groups $@; true",
    );

    let [direct, own] = [&["./master", "0.05"], &["sh", "mine.sh"]].map(|it| {
        sample(
            &lab,
            Backend::Ebpf,
            &[&["sh", "roots.sh"], &it[..]].concat(),
        )
    });

    for (profile, starter) in [(direct, None), (own, Some("sh mine.sh"))] {
        let shown = profile.rows().map(|row| row.labels).filter(|it| {
            profile.label(*it, label::OWNER) == Some("54321")
                && profile.label(*it, label::SERVICE) == Some("master")
        });
        let starters = BTreeSet::from_iter(shown.map(|it| profile.label(it, label::STARTER)));
        assert_eq!(Vec::from_iter(starters), [starter]);
    }
}

#[test]
fn a_unit_is_its_main_program_and_others_are_named_below_it() {
    let Some(lab) = Lab::open(&[]) else { return };
    lab.build("master", &[]);
    let mounts = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(Path::new);
    let mount = mounts
        .iter()
        .find(|it| it.join("cgroup.controllers").exists());
    let unit = format!("shop{}.service", std::process::id());
    let folder = mount.unwrap().join(&unit);
    fs::create_dir(&folder).unwrap();
    let main = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; ./master 0.1; true";
    write(&lab, "main.sh", main);
    let enter = format!(
        "echo $$ > {}/cgroup.procs; exec sh main.sh",
        folder.display()
    );
    write(&lab, "outside.sh", &format!("sh -c '{enter}'; true"));

    let profile = sample(&lab, Backend::Ebpf, &["sh", "outside.sh"]);
    fs::remove_dir(folder).unwrap();

    assert_only(&profile, &unit, label::STARTER, "");
    assert_only(&profile, &format!("{unit}/master"), label::STARTER, &unit);
}

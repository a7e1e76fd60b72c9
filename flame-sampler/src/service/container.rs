//! The names of containers, from the files that their runtimes keep.

use std::io::Read;

use foldhash::HashMap;
use rustix::fs::Stat;
use serde_json::Value;

use super::word_list::is_listed;
use crate::track::{Deadline, Root};

const MAX_REMEMBERED: usize = 4096;
const MAX_FILE_BYTES: i64 = 16 << 20;

/// Each has a folder for each container, named by its id. Then comes the path of its OCI bundle's file.
const BUNDLES: [(&str, &str); 4] = [
    (
        "/run/containerd/io.containerd.runtime.v2.task/k8s.io",
        "config.json",
    ),
    (
        "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io",
        "config.json",
    ),
    (
        "/run/containerd/io.containerd.runtime.v2.task/default",
        "config.json",
    ),
    (
        "/run/containers/storage/overlay-containers",
        "userdata/config.json",
    ),
];
const DOCKER: &str = "/var/lib/docker/containers";
const PODMAN: &str = "/var/lib/containers/storage/overlay-containers";

/// Kubernetes draws the ends of pods' names from these.
const GENERATED: &str = "bcdfghjklmnpqrstvwxz2456789";
const MAX_POD_NAME_BYTES: usize = 63;
/// Docker and Podman call a container without a name `ADJECTIVE_SURNAME`, anew at each start.
const ADJECTIVES: &str = "admiring adoring affectionate agitated amazing angry awesome beautiful \
    blissful bold boring brave busy charming clever compassionate competent condescending confident \
    cool cranky crazy dazzling determined distracted dreamy eager ecstatic elastic elated elegant \
    eloquent epic exciting fervent festive flamboyant focused friendly frosty funny gallant gifted \
    goofy gracious great happy hardcore heuristic hopeful hungry infallible inspiring intelligent \
    interesting jolly jovial keen kind laughing loving lucid magical modest musing mystifying \
    naughty nervous nice nifty nostalgic objective optimistic peaceful pedantic pensive practical \
    priceless quirky quizzical recursing relaxed reverent romantic sad serene sharp silly sleepy \
    stoic strange stupefied suspicious sweet tender thirsty trusting unruffled upbeat vibrant \
    vigilant vigorous wizardly wonderful xenodochial youthful zealous zen";

#[derive(Default)]
pub(super) struct Containers {
    /// By id.
    names: HashMap<String, Option<String>>,
    deadline: Deadline,
}

impl Containers {
    pub fn name_of(&mut self, id: &str) -> Option<String> {
        if let Some(known) = self.names.get(id) {
            return known.clone();
        }
        if self.names.len() >= MAX_REMEMBERED {
            self.names.clear();
        }
        let wanted = id.to_owned();
        let name = self.deadline.run(0, move || {
            // The sampler may be in a container itself.
            let host = Root::of_process(1).or_else(Root::own)?;
            find(&wanted, |path| read(&host, path))
        })?;
        self.names.insert(id.into(), name.clone());
        name
    }
}

fn read(host: &Root, path: &str) -> Option<Value> {
    let is_roots = |stat: &Stat| stat.st_uid == 0 && stat.st_mode & 0o002 == 0;
    let accept = |stat: &Stat| is_roots(stat) && stat.st_size <= MAX_FILE_BYTES;
    let mut text = Vec::new();
    (host.open(path.as_ref(), accept)?.read_to_end(&mut text)).ok()?;
    serde_json::from_slice(&text).ok()
}

fn find(id: &str, read: impl Fn(&str) -> Option<Value>) -> Option<String> {
    let in_bundle =
        |(folder, file)| by_labels(&read(&format!("{folder}/{id}/{file}"))?["annotations"]);
    let in_docker = || {
        let it = read(&format!("{DOCKER}/{id}/config.v2.json"))?;
        let name = it["Name"].as_str()?.trim_start_matches('/');
        by_labels(&it["Config"]["Labels"]).or_else(|| lasting(name, &it["Config"]["Image"]))
    };
    let in_podman = |file| {
        let all = read(&format!("{PODMAN}/{file}"))?;
        let it = all.as_array()?.iter().find(|it| it["id"] == id)?;
        let metadata = serde_json::from_str(it["metadata"].as_str().unwrap_or_default());
        let metadata: Value = metadata.unwrap_or_default();
        lasting(it["names"][0].as_str()?, &metadata["image-name"])
    };
    let podman = ["containers.json", "volatile-containers.json"];
    (BUNDLES.into_iter().find_map(in_bundle))
        .or_else(in_docker)
        .or_else(|| podman.into_iter().find_map(in_podman))
}

fn by_labels(labels: &Value) -> Option<String> {
    let first = |keys: &[&str]| keys.iter().find_map(|key| labels[key].as_str());
    let pod = first(&["io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"]);
    let name = first(&[
        "com.docker.swarm.service.name",
        "com.docker.compose.service",
        "nerdctl/name",
    ]);
    pod.map(workload).or(name).map(String::from)
}

/// The name, unless the runtime has made it up: then that of the image, without registry or tag.
fn lasting(name: &str, image: &Value) -> Option<String> {
    let is_made_up = name.split_once('_').is_some_and(|(first, surname)| {
        let surname = surname.trim_end_matches(|it: char| it.is_ascii_digit());
        is_listed(ADJECTIVES, first) && surname.bytes().all(|it| it.is_ascii_lowercase())
    });
    if !is_made_up {
        return Some(name.into());
    }
    let image = image
        .as_str()?
        .rsplit('/')
        .next()?
        .split([':', '@'])
        .next()?;
    let is_id = image == "sha256" || image.bytes().all(|it| it.is_ascii_hexdigit());
    (!is_id).then(|| image.into())
}

/// A pod's name without what tells it from its replicas and successors.
fn workload(pod: &str) -> &str {
    let is_generated = |word: &str| word.chars().all(|it| GENERATED.contains(it));
    let is_number = |word: &str| word.bytes().all(|it| it.is_ascii_digit());
    let owner = match pod.rsplit_once('-') {
        Some((owner, last)) if last.len() == 5 && is_generated(last) => owner,
        // A stateful set.
        Some((set, ordinal)) if is_number(ordinal) => return set,
        // The name was too long, so its random end has taken the place of some of it.
        Some((start, last)) if pod.len() == MAX_POD_NAME_BYTES && is_generated(last) => {
            return start;
        }
        _ if pod.len() == MAX_POD_NAME_BYTES && pod.is_ascii() => &pod[..pod.len() - 5],
        _ => return pod,
    };
    match owner.rsplit_once('-') {
        // The hash of a deployment's template, the minute of a cron job, or the index in a job.
        Some((name, last)) if (last.len() >= 6 && is_generated(last)) || is_number(last) => name,
        _ => owner,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pods_of_one_workload_share_a_name() {
        let long = "a".repeat(50);
        for (pod, name) in [
            ("checkout-7d9f8b6c54-x2x9k", "checkout"),
            ("node-exporter-x2x9k", "node-exporter"),
            ("backup-29123450-x2x9k", "backup"),
            ("kafka-12", "kafka"),
            ("nginx-proxy", "nginx-proxy"),
            (&format!("{long}-7d9f8b6x2x9k"), &long),
        ] {
            assert_eq!(workload(pod), name);
        }
    }

    #[test]
    fn each_runtime_gives_a_name_that_outlasts_the_container() {
        let docker = |name, labels| {
            let config = json!({"Image": "registry.test:5000/shop/cart:1.2", "Labels": labels});
            json!({"Name": name, "Config": config})
        };
        let pod = |key: &str| json!({"annotations": {key: "checkout-7d9f8b6c54-x2x9k"}});
        let podman = |name| {
            let metadata = r#"{"image-name":"docker.io/library/redis:7"}"#;
            json!([{"id": "other", "names": ["x"]}, {"id": "ID", "names": [name], "metadata": metadata}])
        };
        let compose = json!({"com.docker.compose.service": "web"});
        for (end, content, name) in [
            (
                "k8s.io/ID/config.json",
                pod("io.kubernetes.cri.sandbox-name"),
                Some("checkout"),
            ),
            (
                "ID/userdata/config.json",
                pod("io.kubernetes.pod.name"),
                Some("checkout"),
            ),
            (
                "ID/config.v2.json",
                docker("/my_cart", json!(null)),
                Some("my_cart"),
            ),
            (
                "ID/config.v2.json",
                docker("/zen_curie", json!({})),
                Some("cart"),
            ),
            (
                "ID/config.v2.json",
                docker("/shop-web-2", compose),
                Some("web"),
            ),
            ("/containers.json", podman("cache"), Some("cache")),
            (
                "volatile-containers.json",
                podman("eager_hopper"),
                Some("redis"),
            ),
            ("ID/config.v2.json", json!([]), None),
        ] {
            let found = find("ID", |path| path.ends_with(end).then(|| content.clone()));
            assert_eq!(found.as_deref(), name, "{content}");
        }
    }
}

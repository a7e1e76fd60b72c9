// A real flamed in a PID namespace of its own, with services to sample, and `flamectl ui`.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { FLAMECTL, PATIENCE_MS, scratch } from "./harness.js";

const AS_ROOT = process.getuid() === 0 ? [] : ["sudo"];
export const AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups";
const UNSHARE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"];
/** Obeys a command a line. The daemon goes first on a busy machine, or it would lag behind.
 * The namespace ends with its input, and so with the test. */
const SCRIPT = `
  programs=$1
  start() { nice -n -20 "$programs/flamed" --data-dir store --socket socket --window 1s --hz 199 "$@" 2>>log & daemon=$!; }
  stop() { kill $daemon; wait $daemon; }
  while read -r line; do eval "$line" </dev/null >&2; echo; done
  kill -KILL -1; wait; rm -rf ./*`;

let lastComplaint = "";

export const seconds = () => Math.ceil(Date.now() / 1000);

export class Host {
  constructor() {
    this.folder = scratch("-host");
    mkdirSync(this.folder);
    this.socket = join(this.folder, "socket");
    const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
    execFileSync("cc", ["-O2", "-o", join(this.folder, "service"), beside("service.c")]);
    copyFileSync(beside("shop.py"), join(this.folder, "shop.py"));
    const [program, ...args] = [
      ...AS_ROOT,
      ...UNSHARE,
      "sh",
      "-c",
      SCRIPT,
      "sh",
      dirname(FLAMECTL),
    ];
    this.shell = spawn(program, args, { cwd: this.folder, stdio: ["pipe", "pipe", "inherit"] });
    this.ended = once(this.shell, "exit");
  }

  async tell(command) {
    this.shell.stdin.write(`${command}\n`);
    await Promise.race([once(this.shell.stdout, "data"), this.ended]);
  }

  async end() {
    this.shell.stdin.end();
    await this.ended;
  }

  /** What a command says, or `null` if it fails. */
  json(command) {
    const ran = runAsRoot(`flamectl ${command} --json --socket ${this.socket}`);
    lastComplaint = ran.stderr;
    return ran.status === 0 ? JSON.parse(ran.stdout) : null;
  }

  /** Waits until the window that holds a time has closed. */
  closed(time) {
    const newest = () => Date.parse(this.json("status")?.store.newest ?? 0);
    return until("a window has closed", () => newest() > 1000 * time);
  }
}

/** Runs a shell command, in which `flamectl` is the binary under test. */
export function runAsRoot(command, cwd) {
  const script = `flamectl() { "$0" "$@"; }; ${command}`;
  const [program, ...args] = [...AS_ROOT, "sh", "-c", script, FLAMECTL];
  return spawnSync(program, args, { cwd, encoding: "utf8" });
}

export async function until(what, holds) {
  for (const began = Date.now(); !(await holds()); await sleep(500)) {
    if (Date.now() - began > PATIENCE_MS)
      throw new Error(`gave up waiting until ${what}: ${lastComplaint}`);
  }
}

/**
 * Runs `flamectl ui` while `use` has its URL. As root it sees all that a test's daemon samples.
 * `prefix` is a command that runs it.
 */
export async function withUi(args, use, { asRoot = false, prefix = "" } = {}) {
  // By its descriptor, as another user may not reach its folder.
  const script = `${prefix} /dev/fd/3 ui "$@" 3<"$0" & read -r _; kill $!`;
  const [program, ...rest] = [...(asRoot ? AS_ROOT : []), "sh", "-c", script, FLAMECTL, ...args];
  const server = spawn(program, rest, { stdio: ["pipe", "pipe", "inherit"] });
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const [url] = await once(createInterface(server.stdout), "line", { signal });
    await use(url);
  } finally {
    server.stdin.end();
    await once(server, "exit");
  }
}

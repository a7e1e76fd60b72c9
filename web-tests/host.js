// A real flamed in a PID namespace of its own, with a service to sample, and `flamectl ui`.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { FLAMECTL, PATIENCE_MS, scratch } from "./harness.js";

const AS_ROOT = process.getuid() === 0 ? [] : ["sudo"];
const SERVICE = new URL("service.c", import.meta.url);
const UNSHARE = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"];
/** Obeys a word a line. The namespace ends with its input, and so with the test. */
const SCRIPT = `
  ./service & service=$!
  while read -r word; do
    case $word in
      start) "$1" --data-dir store --socket socket --window 1s --hz 199 2>>log & daemon=$! ;;
      stop) kill $daemon; wait $daemon ;;
      regress) kill -USR1 $service ;;
    esac
    echo
  done
  kill -KILL -1; wait; rm -rf store`;

let lastComplaint = "";

export class Host {
  constructor() {
    const folder = scratch("-host");
    mkdirSync(folder);
    this.socket = join(folder, "socket");
    execFileSync("cc", ["-O2", "-o", join(folder, "service"), fileURLToPath(SERVICE)]);
    const flamed = join(dirname(FLAMECTL), "flamed");
    const [program, ...args] = [...AS_ROOT, ...UNSHARE, "sh", "-c", SCRIPT, "sh", flamed];
    this.shell = spawn(program, args, { cwd: folder, stdio: ["pipe", "pipe", "inherit"] });
    this.ended = once(this.shell, "exit");
  }

  async tell(word) {
    this.shell.stdin.write(`${word}\n`);
    await Promise.race([once(this.shell.stdout, "data"), this.ended]);
  }

  async end() {
    this.shell.stdin.end();
    await this.ended;
  }

  /** What a command says of the service, or `null` if it fails. */
  json(command) {
    const ran = runAsRoot(`flamectl ${command} --comm service --json --socket ${this.socket}`);
    lastComplaint = ran.stderr;
    return ran.status === 0 ? JSON.parse(ran.stdout) : null;
  }
}

/** Runs a shell command, in which `flamectl` is the binary under test. */
export function runAsRoot(command, cwd) {
  const script = `flamectl() { "$0" "$@"; }; ${command}`;
  const [program, ...args] = [...AS_ROOT, "sh", "-c", script, FLAMECTL];
  return spawnSync(program, args, { cwd, encoding: "utf8" });
}

export async function until(what, holds) {
  for (const began = Date.now(); !(await holds()); await sleep(1000)) {
    if (Date.now() - began > PATIENCE_MS)
      throw new Error(`gave up waiting until ${what}: ${lastComplaint}`);
  }
}

/** Runs `flamectl ui` while `use` has its URL. As root it sees all that a test's daemon samples. */
export async function withUi(args, use, { asRoot = false } = {}) {
  const script = `"$0" ui "$@" & read -r _; kill $!`;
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
